load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library")
load("//bazel:script.bzl", "weft_script_test")

weft_cc_library(
    name = "workload",
    srcs = ["workload.cc"],
    hdrs = ["workload.h"],
    deps = [
        "//scheduler",
        "@glog",
    ],
)

weft_cc_binary(
    name = "workloads",
    srcs = [
        "binary_trees.h",
        "channels.cc",
        "gc.cc",
        "heuristics.cc",
        "latency.cc",
        "locks.cc",
        "main.cc",
        "network.cc",
        "overheads.cc",
        "overload.cc",
        "scheduling.cc",
        "stacks.cc",
    ],
    visibility = ["//visibility:public"],  # For experiments in other projects.
    deps = [
        ":workload",
        "//:runtime",
        "//base",
        "//gc",
        "//net",
        "//syscall",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@gflags",
        "@glog",
    ],
)

# bench/compare_grid runs it.
weft_cc_binary(
    name = "grid",
    srcs = ["grid.cc"],
    deps = [
        ":workload",
        "//:runtime",
        "@abseil-cpp//absl/functional:function_ref",
        "@gflags",
        "@glog",
    ],
)

weft_cc_binary(
    name = "load_generator",
    srcs = ["load_generator.cc"],
    deps = [
        "@gflags",
        "@glog",
    ],
)

# gc_binary_trees, and the same workload on std::shared_ptr and libgc. Needs Debian's libgc-dev.
weft_cc_binary(
    name = "gc_rivals",
    srcs = [
        "binary_trees.h",
        "gc.cc",
        "gc_rivals.cc",
        "main.cc",
    ],
    linkopts = ["-lgc"],
    tags = ["manual"],
    deps = [
        ":workload",
        "//:runtime",
        "//gc",
        "@abseil-cpp//absl/strings",
        "@gflags",
        "@glog",
    ],
)

# Needs Debian's libboost-fiber-dev.
weft_cc_binary(
    name = "boost_fiber",
    srcs = ["boost_fiber.cc"],
    linkopts = [
        "-lboost_fiber",
        "-lboost_context",
    ],
    tags = ["manual"],
    deps = [
        "@gflags",
        "@glog",
    ],
)

weft_script_test(
    name = "experiment_test",
    src = "experiment_test.py",
    data = [
        "chart.py",
        "experiment",
        "harness.py",
        "restrictions.py",
    ],
)
