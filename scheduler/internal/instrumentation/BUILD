load("//bazel:defs.bzl", "weft_cc_library")

# Tracing, metrics, sanitizer annotations, and the hooks of the observer and the simulator.
weft_cc_library(
    name = "instrumentation",
    srcs = [
        "globals.cc",
        "tsan.cc",
    ],
    hdrs = [
        "metrics.h",
        "observer.h",
        "simulator.h",
        "trace.h",
        "tsan.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//syscall:errno",
        "@abseil-cpp//absl/base:dynamic_annotations",
        "@abseil-cpp//absl/synchronization",
        "@abseil-cpp//absl/time",
    ],
)
