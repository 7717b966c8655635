"""weft's dependencies, for a project that uses WORKSPACE on Bazel 8."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:local.bzl", "new_local_repository")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

def weft_deps():
    """Declares each of weft's dependencies that the project has not declared already.

    rules_cc then needs two set-up macros, which docs/building.md shows.
    """
    maybe(
        http_archive,
        name = "abseil-cpp",
        # This release's Cord has an unused dependency on the module gloop.
        patch_cmds = ["sed -i '/gloop.base:fprint/d' absl/strings/BUILD.bazel"],
        sha256 = "f7e05179df39c45434cad433f5783840bb3788ef322976f9138bc6b72b3a107d",
        strip_prefix = "abseil-cpp-20260817.0",
        url = "https://github.com/abseil/abseil-cpp/releases/download/20260817.0/abseil-cpp-20260817.0.tar.gz",
    )
    maybe(
        http_archive,
        name = "bazel_features",
        sha256 = "2e2fdac7059d6f365253f1fdb8651f1fb3de5a55a3e5b8ad2a1208e8bf35673f",
        strip_prefix = "bazel_features-1.59.0",
        url = "https://github.com/bazel-contrib/bazel_features/releases/download/v1.59.0/bazel_features-v1.59.0.tar.gz",
    )
    maybe(
        http_archive,
        name = "bazel_skylib",
        sha256 = "37cdfbc6faefea94f7b37760a305c98c08981116c2bc9e821e3b423221fad8c8",
        url = "https://github.com/bazelbuild/bazel-skylib/releases/download/1.9.2/bazel-skylib-1.9.2.tar.gz",
    )
    maybe(
        http_archive,
        name = "gflags",
        sha256 = "1b5e0648d7b94021895086e65479b4eaca7935eecfffd7dd9512eb576181c53d",
        strip_prefix = "gflags-2.3.1",
        url = "https://github.com/gflags/gflags/archive/refs/tags/v2.3.1.tar.gz",
    )
    maybe(
        http_archive,
        name = "glog",
        repo_mapping = {"@com_github_gflags_gflags": "@gflags"},
        sha256 = "00e4a87e87b7e7612f519a41e491f16623b12423620006f59f5688bfd8d13b08",
        strip_prefix = "glog-0.7.1",
        url = "https://github.com/google/glog/archive/refs/tags/v0.7.1.tar.gz",
    )
    maybe(
        http_archive,
        name = "googletest",
        sha256 = "6e3191c1455468b3fc35a417fb565c1c5071aee1b7e7f85e30cf48a98d37d8b5",
        strip_prefix = "googletest-1.18.0",
        url = "https://github.com/google/googletest/releases/download/v1.18.0/googletest-1.18.0.tar.gz",
    )
    maybe(
        http_archive,
        name = "liburing",
        build_file = Label("//bazel/third_party:liburing.BUILD"),
        patch_cmds = ["./configure --use-libc"],
        sha256 = "6120bdc3e5ee45ac05a55016355524c2532c3de9f62b945132b723ddf0d7604a",
        strip_prefix = "liburing-liburing-2.16",
        url = "https://github.com/axboe/liburing/archive/refs/tags/liburing-2.16.tar.gz",
    )
    maybe(
        http_archive,
        name = "llhttp",
        build_file = Label("//bazel/third_party:llhttp.BUILD"),
        sha256 = "956d68fbe263eecd774aadc4e8880fdb380526f712745ab4ee1402d251a3b362",
        strip_prefix = "llhttp-release-v9.5.0",
        url = "https://github.com/nodejs/llhttp/archive/refs/tags/release/v9.5.0.tar.gz",
    )

    # Building OpenSSL takes the registry's overlay, so this mode links the system's.
    maybe(
        new_local_repository,
        name = "openssl",
        build_file = Label("//bazel/third_party:openssl_system.BUILD"),
        path = "/usr/include/openssl",
    )
    maybe(
        http_archive,
        name = "rules_cc",
        sha256 = "e1922c18da2a3b8514a45d9c086ed840468c93b8ff1449f25bb837006733729e",
        strip_prefix = "rules_cc-0.2.31",
        url = "https://github.com/bazelbuild/rules_cc/releases/download/0.2.31/rules_cc-0.2.31.tar.gz",
    )
