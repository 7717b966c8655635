# Only Bazel 8 reads this file, with --enable_workspace --noenable_bzlmod; MODULE.bazel is the default.
workspace(name = "weft")

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("//bazel:deps.bzl", "weft_deps")

weft_deps()

load("@bazel_features//:deps.bzl", "bazel_features_deps")

bazel_features_deps()

load("@rules_cc//cc:extensions.bzl", "compatibility_proxy_repo")

compatibility_proxy_repo()

# The rest is for weft's own benchmarks.

http_archive(
    name = "google_benchmark",
    sha256 = "acc5c7c0fbed855c4aaa2d7c3c36fb82b0c15c28f4e151e3f679c2fc0aa404af",
    strip_prefix = "benchmark-1.10.0",
    url = "https://github.com/google/benchmark/archive/refs/tags/v1.10.0.tar.gz",
)
