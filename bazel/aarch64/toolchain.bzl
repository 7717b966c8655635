"""The cross toolchain of --config=aarch64: Clang 22, with glibc and libstdc++ 16 from conda-forge."""

load("//bazel/toolchain:host.bzl", "find_compiler", "write_toolchain")

_QEMU_SCRIPT = """\
#!/bin/sh
exec qemu-aarch64 -L '{sysroot}' -E LD_LIBRARY_PATH='{gcc_directory}' "$@"
"""

def _aarch64_toolchain_impl(ctx):
    compiler_path = find_compiler(ctx, "clang-22")
    result = ctx.execute([ctx.path(Label(":install_sysroot.sh"))], timeout = 1800)
    if result.return_code != 0:
        fail("could not install the aarch64 sysroot:\n" + result.stderr)
    sysroot, gcc_directory = result.stdout.splitlines()

    llvm_directory = compiler_path.realpath.dirname
    write_toolchain(
        ctx,
        compiler_path,
        cpu = "aarch64",
        linker = "lld",
        target_flags = ["--target=aarch64-linux-gnu", "--sysroot=" + sysroot, "--gcc-install-dir=" + gcc_directory],
        tool_paths = {name: "%s/llvm-%s" % (llvm_directory, name) for name in ["ar", "nm", "objcopy", "strip"]},
    )
    ctx.file("run_in_qemu.sh", _QEMU_SCRIPT.format(sysroot = sysroot, gcc_directory = gcc_directory))
    ctx.file("BUILD", ctx.read("BUILD", watch = "no") + '\nexports_files(["run_in_qemu.sh"])\n')

aarch64_toolchain = repository_rule(implementation = _aarch64_toolchain_impl, configure = True, local = True)
