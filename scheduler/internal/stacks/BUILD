load("//bazel:defs.bzl", "weft_cc_library")

# Reading, reclaiming and trimming goroutines' stacks.
weft_cc_library(
    name = "stacks",
    srcs = [
        "fault_report.cc",
        "live_stack.cc",
        "reclaim.cc",
        "thread_stacks.cc",
        "trim.cc",
    ],
    hdrs = [
        "fault_report.h",
        "live_stack.h",
        "reclaim.h",
        "thread_segment.h",
        "thread_stacks.h",
        "trim.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//base:signal_context",
        "//scheduler/internal:tuning",
        "//scheduler/internal/core",
        "//scheduler/internal/safepoint",
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//stack",
        "//syscall:errno",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)
