load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:doc_test.bzl", "weft_doc_test")

weft_cc_library(
    name = "gc_stw",
    srcs = [
        "coordinator.cc",
        "participant.cc",
    ],
    hdrs = [
        "coordinator.h",
        "participant.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "@abseil-cpp//absl/base:core_headers",
    ],
)

weft_cc_library(
    name = "test_threads",
    testonly = True,
    hdrs = ["test_threads.h"],
    deps = [
        ":gc_stw",
        "//base",
        "//base:test_util",
    ],
)

weft_cc_test(
    name = "coordinator_test",
    srcs = ["coordinator_test.cc"],
    deps = [
        ":gc_stw",
        ":test_threads",
        "//base",
        "//base:test_util",
    ],
)

weft_cc_binary(
    name = "stop_benchmark",
    testonly = True,
    srcs = ["stop_benchmark.cc"],
    deps = [
        ":gc_stw",
        ":test_threads",
        "//base",
        "@google_benchmark//:benchmark_main",
    ],
)

weft_doc_test(
    name = "readme_test",
    docs = ["README.md"],
    programs = 1,
    deps = [":gc_stw"],
)

filegroup(
    name = "modeled_sources",
    srcs = [
        "coordinator.cc",
        "participant.cc",
    ],
    visibility = ["//verify:__pkg__"],
)
