"""Shared libraries for the tests: Python, spdlog and OpenSSL from conda-forge, and the host's JVM."""

_PACKAGES = ["openssl", "python=3.14", "spdlog=1.17"]

_BUILD = """\
load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "test_libraries",
    hdrs = glob(["include/**/*.h", "jni/**/*.h"]),
    defines = ["SPDLOG_COMPILED_LIB", "SPDLOG_FMT_EXTERNAL", "SPDLOG_SHARED_LIB"],
    includes = ["include", "include/python3.14", "jni", "jni/linux"],
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)

cc_library(
    name = "python_headers",
    hdrs = glob(["include/python3.14/**/*.h"]),
    includes = ["include/python3.14"],
    visibility = ["//visibility:public"],
)

exports_files(["python"])
"""

def _test_libraries_impl(ctx):
    javac = ctx.which("javac")
    if not javac:
        fail("javac is missing; install a JDK, such as Debian's default-jdk-headless")
    jdk = javac.realpath.dirname.dirname
    installer = ctx.path(Label("//bazel:install_conda_packages.sh"))
    result = ctx.execute([installer, "libraries"] + _PACKAGES, timeout = 1800)
    if result.return_code != 0:
        fail("could not install %s:\n%s" % (", ".join(_PACKAGES), result.stderr))
    prefix = result.stdout.strip()

    for name in ["fmt", "openssl", "python3.14", "spdlog"]:
        ctx.symlink("%s/include/%s" % (prefix, name), "include/" + name)
    ctx.symlink(prefix + "/bin/python3.14", "python")
    ctx.symlink(jdk.get_child("include"), "jni")
    linkopts = ["%s/lib/lib%s.so" % (prefix, name) for name in ["crypto", "fmt", "python3.14", "spdlog"]]
    linkopts += ["%s/lib/server/libjvm.so" % jdk, "-Wl,-rpath,%s/lib:%s/lib/server" % (prefix, jdk)]
    ctx.file("BUILD", _BUILD.format(linkopts = linkopts))

test_libraries = repository_rule(implementation = _test_libraries_impl, configure = True, local = True)
