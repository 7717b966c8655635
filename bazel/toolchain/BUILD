filegroup(
    name = "bzl_files",
    srcs = [
        "config.bzl",
        "host.bzl",
        "precompiled_header.bzl",
    ],
    visibility = ["//bazel:__pkg__"],
)
