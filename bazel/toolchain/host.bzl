"""Detects the host's C++ toolchain for bazelw, whose @rules_cc has no detection of its own.

bazel/setup.sh copies this directory into that @rules_cc. As in the real one, the CC variable
selects the compiler. //bazel/aarch64 uses the same functions for its cross toolchain.
"""

load(":precompiled_header.bzl", "HEADER_SOURCE")

_BUILD_TEMPLATE = """\
load("@rules_cc//cc/toolchains:cc_toolchain.bzl", "cc_toolchain")
load("{config_bzl}", "cc_toolchain_config")

cc_toolchain_config(
    name = "config",
    compiler = "{compiler}",
    compiler_version = "compiler_version.txt",
    cpu = "{cpu}",
    linker = "{linker}",
    system_include_directories = {system_include_directories},
    target_flags = {target_flags},
    tool_paths = {tool_paths},
)

cc_toolchain(
    name = "cc_toolchain",
    all_files = "compiler_version.txt",
    compiler_files = ":config",
    dwp_files = "compiler_version.txt",
    linker_files = "compiler_version.txt",
    objcopy_files = "compiler_version.txt",
    strip_files = "compiler_version.txt",
    supports_param_files = True,
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = ["@platforms//cpu:{cpu}", "@platforms//os:linux"],
    toolchain = ":cc_toolchain",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
"""

def _find_linker(ctx, compiler_path):
    """Returns the fastest -fuse-ld value that links a program, or "" for the default linker."""
    ctx.file("probe.c", "int main(void) { return 0; }\n")
    for linker in ["lld", "gold"]:
        if ctx.execute([compiler_path, "-fuse-ld=" + linker, "probe.c", "-o", "probe"]).return_code == 0:
            return linker
    return ""

def _list_system_include_directories(ctx, compiler_command):
    """Returns the directories of the files that the compiler reads without an include flag."""
    output = ctx.execute(compiler_command + ["-E", "-v", "-x", "c++", "/dev/null"], environment = {"LC_ALL": "C"}).stderr
    search_list = output.partition("<...> search starts here:\n")[2].partition("End of search list.")[0]
    directories = [line.strip() for line in search_list.splitlines()]

    # Clang's sanitizers read their ignore lists from the resource directory. GCC has no such flag.
    directories += ctx.execute(compiler_command + ["-print-resource-dir"]).stdout.splitlines()
    real_directories = [str(ctx.path(each).realpath) for each in directories if ctx.path(each).exists]

    # Clang reports the contents of //bazel:library_header under this path.
    return directories + real_directories + ["/proc/self/cwd"]

def find_compiler(ctx, name):
    """Returns the path of the compiler `name`, which is an absolute path or a program on PATH."""
    path = ctx.path(name) if name.startswith("/") else ctx.which(name)
    return path if path and path.exists else fail("cannot find the compiler '%s'; weft needs GCC 16 or Clang 22" % name)

def write_toolchain(ctx, compiler_path, cpu, linker, target_flags = [], tool_paths = {}):
    """Writes a repository's BUILD file, which defines the target `:toolchain`.

    Args:
      ctx: the repository rule's context.
      compiler_path: the result of find_compiler.
      cpu: the target's name in @platforms//cpu.
      linker: see cc_toolchain_config.
      target_flags: see cc_toolchain_config.
      tool_paths: replacements for the binutils programs on PATH, by name.
    """
    ctx.watch(compiler_path.realpath)

    # compiler_version.txt is an input of every compilation, so an upgrade of the compiler or of its
    # standard library invalidates the cached objects and the precompiled header.
    version = ctx.execute([compiler_path, "--version"]).stdout
    ctx.file("standard_headers.cc", HEADER_SOURCE)
    preprocess = [compiler_path, "-std=c++23", "-E", "-C", "standard_headers.cc"] + target_flags
    checksum = ctx.execute(["sh", "-c", '"$@" | cksum', "sh"] + preprocess).stdout
    ctx.file("compiler_version.txt", version + checksum)

    binutils_paths = {
        name: str(ctx.which(name) or "/usr/bin/" + name)
        for name in ["ar", "cpp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
    }
    ctx.file("BUILD", _BUILD_TEMPLATE.format(
        config_bzl = Label(":config.bzl"),
        compiler = "clang" if "clang" in version else "gcc",
        cpu = cpu,
        linker = linker,
        system_include_directories = _list_system_include_directories(ctx, [compiler_path] + target_flags),
        target_flags = target_flags,
        tool_paths = binutils_paths | tool_paths | {"gcc": str(compiler_path)},
    ))

def _host_toolchain_impl(ctx):
    compiler_path = find_compiler(ctx, ctx.getenv("CC") or "gcc")
    cpu = ctx.execute(["uname", "-m"]).stdout.strip()
    write_toolchain(ctx, compiler_path, cpu, _find_linker(ctx, compiler_path))

# `local` runs the rule again in each new Bazel server.
_host_toolchain = repository_rule(implementation = _host_toolchain_impl, configure = True, local = True)

def _cc_configure_extension_impl(_ctx):
    _host_toolchain(name = "local_config_cc")

cc_configure_extension = module_extension(implementation = _cc_configure_extension_impl)

# buildifier: disable=unnamed-macro
def cc_configure():
    """Declares and registers the toolchain. Bazel calls this at the end of a WORKSPACE file."""
    _host_toolchain(name = "local_config_cc")
    native.register_toolchains("@local_config_cc//:toolchain")
