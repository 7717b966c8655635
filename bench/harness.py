"""Helpers for the comparison scripts: building Go programs, and running one workload."""

import csv
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from restrictions import apply_restriction

BENCH_DIRECTORY = Path(__file__).resolve().parent
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft-bench"


class NoResultError(Exception):
    """A run crashed, timed out or printed no measurement. The message starts with the cause."""


def install_conda_package(name: str, package: str) -> Path:
    """Returns the environment `name` in the cache. Installs `package` there on first use."""
    prefix = CACHE_DIRECTORY / name
    if not any(prefix.glob(f"conda-meta/{package.replace('=', '-')}*.json")):
        if not shutil.which("micromamba"):
            sys.exit(f"micromamba is needed to install {package}")
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package],
                       check=True, stdout=sys.stderr)
    return prefix


def build_with_go(name: str, command: list[str], package: str) -> Path:
    """Builds `package`, which is under go/, and returns the binary. Installs Go on first use."""
    go = install_conda_package("go", "go-nocgo=1.26") / "bin" / "go"
    subprocess.run([go, *command, "-buildvcs=false", "-o", CACHE_DIRECTORY / name, package],
                   cwd=BENCH_DIRECTORY / "go", check=True,
                   env={**os.environ, "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"})
    return CACHE_DIRECTORY / name


def read_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def read_targets() -> dict[str, dict[str, str]]:
    with open(BENCH_DIRECTORY / "targets.tsv") as table:
        return {row["workload"]: row for row in csv.DictReader(table, delimiter="\t")}


def measure_workload(binary: Path, workload: str, procs: int,
                     timeout: float = 120, size: int | None = None,
                     restriction: str = "none") -> tuple[float, str]:
    """Runs `workload` once under `restriction`, and returns its measurement and the unit."""
    flags = [f"--workload={workload}", f"--procs={procs}"] + ([f"--n={size}"] if size else [])
    try:
        process = subprocess.run([binary, *flags], text=True, errors="replace",
                                 capture_output=True, timeout=timeout,
                                 preexec_fn=lambda: apply_restriction(restriction))
    except subprocess.TimeoutExpired:
        raise NoResultError(f"hung: no result in {timeout:g} s") from None
    if process.returncode != 0:
        exit_reason = (signal.strsignal(-process.returncode) if process.returncode < 0
                       else f"exit {process.returncode}")
        cause = process.stderr.strip().partition("\n")[0]
        raise NoResultError(f"crashed: {exit_reason}" + (f": {cause}" if cause else ""))
    try:
        value, unit = process.stdout.split()[-2:]
        if not 0 <= float(value) < math.inf:
            raise ValueError(value)
        return float(value), unit
    except ValueError:
        raise NoResultError('unreadable: the output does not end in "VALUE UNIT"') from None
