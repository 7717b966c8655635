load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "testing",
    testonly = True,
    visibility = ["//visibility:public"],
    deps = [
        ":fixture",
        ":simulate",
    ],
)

weft_cc_library(
    name = "fixture",
    testonly = True,
    hdrs = ["fixture.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":fixture_without_components",
        "//:components",
    ],
)

# For a test that links its own choice of components.
weft_cc_library(
    name = "fixture_without_components",
    testonly = True,
    srcs = [
        "fixture.cc",
        "internal/timeout.cc",
        "internal/timeout.h",
    ],
    hdrs = ["fixture.h"],
    deps = [
        ":thread_timer",
        "//base",
        "//base:environment",
        "//base:time",
        "//debug:dump",
        "//scheduler",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

weft_cc_library(
    name = "thread_timer",
    testonly = True,
    srcs = ["internal/thread_timer.h"],
    linkopts = ["-lrt"],
    deps = ["//base"],
)

# Helpers for weft's own tests. A test also depends on :fixture, or else on its own components.
weft_cc_library(
    name = "test_util",
    testonly = True,
    srcs = ["test_util.cc"],
    hdrs = ["test_util.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":fixture_without_components",
        "//base",
        "//base:time",
        "//scheduler",
        "//syscall",
        "@abseil-cpp//absl/functional:function_ref",
        "@googletest//:gtest",
    ],
    alwayslink = True,  # It registers a listener with GoogleTest.
)

weft_cc_test(
    name = "fixture_test",
    srcs = ["fixture_test.cc"],
    deps = [
        ":fixture",
        ":test_util",
        "//scheduler",
    ],
)

weft_cc_library(
    name = "simulate",
    testonly = True,
    srcs = [
        "internal/crash_reporter.cc",
        "internal/crash_reporter.h",
        "internal/failure_collector.cc",
        "internal/failure_collector.h",
        "internal/libc_call_checker.cc",
        "internal/libc_call_checker.h",
        "internal/scheduling_strategy.cc",
        "internal/scheduling_strategy.h",
        "internal/simulation.cc",
        "internal/simulation.h",
        "internal/virtual_clock.h",
        "simulate.cc",
    ],
    hdrs = [
        "simulate.h",
        "simulation_options.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":thread_timer",
        "//:components",
        "//base",
        "//base:time",
        "//debug",
        "//preempt",
        "//scheduler",
        "//syscall",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
        "@googletest//:gtest",
    ],
)

[
    weft_cc_test(
        name = name + "_test",
        srcs = [name + "_test.cc"],
        deps = [
            ":simulate",
            "//:runtime",
            "@abseil-cpp//absl/strings",
            "@glog",
        ],
    )
    for name in ("classic_bugs", "simulate", "simulate_errors")
]

weft_cc_binary(
    name = "explore_benchmark",
    testonly = True,
    srcs = ["explore_benchmark.cc"],
    deps = [
        ":simulate",
        "//:runtime",
        "@google_benchmark//:benchmark_main",
    ],
)
