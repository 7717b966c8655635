load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "process",
    srcs = [
        "internal/child.cc",
        "internal/child.h",
        "internal/spawn.cc",
        "internal/spawn.h",
        "process.cc",
    ],
    hdrs = [
        "process.h",
        "process_options.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//net",
        "//scheduler",
        "//sync:context",
        "//sync:future",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_test(
    name = "process_test",
    srcs = ["process_test.cc"],
    tags = ["no-qemu"],  # It starts the host's programs.
    deps = [
        ":process",
        "//base:deny_syscalls",
        "//net:test_support",
        "//syscall",
    ],
)
