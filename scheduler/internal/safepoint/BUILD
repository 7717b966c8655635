load("//bazel:defs.bzl", "weft_cc_library")

# Stopping the world, suspending goroutines and resizing the processor set.
weft_cc_library(
    name = "safepoint",
    srcs = [
        "allocating_stop.cc",
        "allocator_probe.cc",
        "resize.cc",
        "stop_the_world.cc",
        "suspend.cc",
    ],
    hdrs = [
        "allocating_stop.h",
        "allocator_probe.h",
        "resize.h",
        "stop_the_world.h",
        "suspend.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//gc_stw",
        "//scheduler/internal/core",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//stack",
        "//syscall",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)
