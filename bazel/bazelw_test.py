#!/usr/bin/env python3
"""Tests bazelw in a scratch checkout, with a PATH and a home of its own. Downloads nothing."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
BAZEL_DIRECTORY = "bazel-8.7.0"
BASIC_TOOLS = "bash cat chmod mkdir realpath rm sha256sum touch".split()
DOWNLOAD_TOOLS = "awk dpkg grep id mv sed sort".split()
PREREQUISITES = "apt-get flock g++ make micromamba python3 tar xz".split()
SETUP_SOURCE = (ROOT / "bazel/setup.sh").read_text()
[TESTED_ABSEIL] = re.findall(r"add_source_module abseil (\S+)", SETUP_SOURCE)
# Prints its name, its directory and its arguments, one a line.
PRINT_INVOCATION = 'printf "%s\\n" "${0##*/}" "$PWD" "$@"'
FAKE_SETUP = f"""
echo installing
mkdir -p "$1/bin" "$2"
cat >"$1/bin/bazel-real" <<'EOF'
#!/bin/sh
{PRINT_INVOCATION}
EOF
chmod +x "$1/bin/bazel-real"
touch "$1/installed" "$2/bazelrc"
"""


def write_script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class BazelwTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="with spaces ")
        self.addCleanup(scratch.cleanup)
        self.home = Path(scratch.name).resolve()
        self.checkout, self.bin = self.home / "checkout", self.home / "bin"
        for directory in ("bazel/third_party", "bazel/toolchain"):
            shutil.copytree(ROOT / directory, self.checkout / directory)
        shutil.copy(ROOT / "bazelw", self.checkout)
        self.setup = self.checkout / "bazel/setup.sh"
        write_script(self.setup, FAKE_SETUP)
        self.bin.mkdir()
        for tool in BASIC_TOOLS:
            (self.bin / tool).symlink_to(str(shutil.which(tool)))

    def run_bazelw(self, *args: str, **env: str) -> subprocess.CompletedProcess[str]:
        """Runs bazelw from outside the checkout, as another workspace does."""
        env = {"HOME": str(self.home), "PATH": str(self.bin), **env}
        command = ["checkout/bazelw", *args]
        return subprocess.run(command, cwd=self.home, env=env, capture_output=True, text=True)

    def get_output_lines(self, *args: str, **env: str) -> list[str]:
        result = self.run_bazelw(*args, **env)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout.splitlines()

    def use_real_setup(self, without: tuple[str, ...] = ()) -> None:
        """Installs setup.sh, and a failing stub for each prerequisite that is not in `without`."""
        shutil.copy(ROOT / "bazel/setup.sh", self.setup)
        for tool in set(PREREQUISITES) - set(without):
            write_script(self.bin / tool, "exit 0" if tool == "flock" else "exit 1")

    def run_setup_with_mirror(self, listed: list[str], downloadable: list[str]) -> str:
        """Runs the real set-up on a fake mirror with these Abseil versions, and returns stderr."""
        self.use_real_setup()
        for tool in DOWNLOAD_TOOLS:
            (self.bin / tool).symlink_to(str(shutil.which(tool)))
        prefix = self.home / ".cache/weft" / BAZEL_DIRECTORY
        prefix.mkdir(parents=True)
        (prefix / "installed").touch()
        rows = [f"echo 'abseil | {version}-1 | mirror sid/main Sources'" for version in listed]
        write_script(self.bin / "apt-cache", "\n".join(rows))
        cases = [f"*abseil={v}-1) echo {v} >abseil_{v}.orig.tar.gz ;;" for v in downloadable]
        cases += ["indextargets*) echo file:/mirror/debian/ ;;", "*update) ;;", "*) exit 100 ;;"]
        write_script(self.bin / "apt-get", f'case "$*" in {" ".join(cases)} esac')
        # The set-up stops at the first archive, whose content is its version.
        write_script(self.bin / "tar", 'echo "unpacking $(cat "$2")" >&2; exit 1')
        result = self.run_bazelw("version")
        self.assertEqual(result.returncode, 1)
        return result.stderr

    def test_keeps_the_callers_directory_and_arguments(self) -> None:
        lines = self.get_output_lines("run", "//a:b", "--", "two words", "", "*")
        self.assertEqual(lines[:2], ["bazel-real", str(self.home)])
        self.assertEqual(lines[-6:], ["run", "//a:b", "--", "two words", "", "*"])

    def test_passes_version_alone(self) -> None:
        self.assertEqual(self.get_output_lines("--version")[2:], ["--version"])

    def test_caches_under_xdg_cache_home(self) -> None:
        lines = self.get_output_lines(XDG_CACHE_HOME=f"{self.home}/my cache")
        root = f"{self.home}/my cache/weft/{BAZEL_DIRECTORY}/share/bazel"
        self.assertIn(f"--output_user_root={root}", lines)
        self.assertFalse((self.home / ".cache").exists())

    def test_caches_under_home_without_a_usable_xdg_cache_home(self) -> None:
        root = f"{self.home}/.cache/weft/{BAZEL_DIRECTORY}/share/bazel"
        self.assertIn(f"--output_user_root={root}", self.get_output_lines())
        for value in ("", "relative"):
            self.assertIn(f"--output_user_root={root}", self.get_output_lines(XDG_CACHE_HOME=value))

    def test_installs_the_oldest_version_that_the_module_supports(self) -> None:
        self.get_output_lines()
        module = (ROOT / "MODULE.bazel").read_text()
        [version] = re.findall(r'bazel_compatibility = \[">=(.*)"\]', module)
        self.assertTrue((self.home / f".cache/weft/bazel-{version}").is_dir())

    def test_sets_up_once_and_in_a_new_directory_after_a_change(self) -> None:
        self.assertIn("installing", self.run_bazelw().stderr)
        self.assertEqual(self.run_bazelw().stderr, "")
        write_script(self.setup, FAKE_SETUP + "# changed")
        self.assertIn("installing", self.run_bazelw().stderr)
        self.assertEqual(len(list(self.home.glob(".cache/weft/deps-*/bazelrc"))), 2)

    def test_delegates_to_the_users_bazel_and_prefers_bazelisk(self) -> None:
        for name in ("bazel", "bazelisk"):
            write_script(self.bin / name, PRINT_INVOCATION)
            lines = self.get_output_lines("test", "a b")
            self.assertEqual(lines, [name, str(self.home), "test", "a b"])
        self.assertFalse((self.home / ".cache").exists())

    def test_returns_bazels_exit_status(self) -> None:
        write_script(self.bin / "bazel", "exit 3")
        self.assertEqual(self.run_bazelw("test").returncode, 3)

    def test_weft_offline_ignores_the_users_bazel(self) -> None:
        write_script(self.bin / "bazel", PRINT_INVOCATION)
        self.assertEqual(self.get_output_lines(WEFT_OFFLINE="1")[0], "bazel-real")

    def test_does_not_delegate_to_a_link_to_itself(self) -> None:
        (self.bin / "bazel").symlink_to(self.checkout / "bazelw")
        self.assertEqual(self.get_output_lines()[0], "bazel-real")

    def test_names_every_missing_prerequisite(self) -> None:
        self.use_real_setup(without=("micromamba", "xz"))
        result = self.run_bazelw("version")
        self.assertEqual(result.returncode, 1)
        self.assertIn("micromamba is missing", result.stderr)
        self.assertIn("xz is missing (apt-get install xz-utils)", result.stderr)
        self.assertNotIn("make", result.stderr)

    @unittest.skipUnless(KEYRING.exists(), "the set-up needs Debian")
    def test_a_failed_install_is_reported_and_tried_again(self) -> None:
        self.use_real_setup()
        for _ in range(2):
            result = self.run_bazelw("version")
            self.assertEqual(result.returncode, 1)
            self.assertIn("could not install Bazel", result.stderr)

    @unittest.skipUnless(KEYRING.exists(), "the set-up needs Debian")
    def test_prefers_the_tested_version_of_a_source_package(self) -> None:
        versions = ["20990101.0", TESTED_ABSEIL, "20200101.0"]
        stderr = self.run_setup_with_mirror(listed=versions, downloadable=versions)
        self.assertIn(f"unpacking {TESTED_ABSEIL}", stderr)
        self.assertNotIn("warning", stderr)

    @unittest.skipUnless(KEYRING.exists(), "the set-up needs Debian")
    def test_warns_and_takes_the_next_version_if_the_tested_one_is_gone(self) -> None:
        versions = ["20990101.0", "20980101.0", "20200101.0"]
        stderr = self.run_setup_with_mirror([*versions, TESTED_ABSEIL], downloadable=versions)
        self.assertIn("unpacking 20980101.0", stderr)
        self.assertRegex(stderr, f"warning: .* abseil {TESTED_ABSEIL}, .* using 20980101.0")

    @unittest.skipUnless(KEYRING.exists(), "the set-up needs Debian")
    def test_names_a_source_package_that_has_only_older_versions(self) -> None:
        stderr = self.run_setup_with_mirror(listed=["20200101.0"], downloadable=["20200101.0"])
        self.assertIn(f"source package abseil, version {TESTED_ABSEIL} or later", stderr)
        self.assertNotIn("unpacking 2020", stderr)


if __name__ == "__main__":
    unittest.main()
