load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//bazel:defs.bzl", "skipped_under", "weft_cc_binary", "weft_cc_library", "weft_cc_test")

# The mechanisms' implementations are chosen at link time; //:components has the selected ones.
weft_cc_library(
    name = "scheduler",
    srcs = [
        "go.cc",
        "goroutine_local.cc",
        "parker.cc",
        "runtime.cc",
        "stack_usage.cc",
        "with_stack.cc",
        "world.cc",
    ],
    hdrs = [
        "blocking.h",
        "go.h",
        "goroutine_local.h",
        "migrating_thread_local.h",
        "parker.h",
        "preemption.h",
        "runtime.h",
        "stack_usage.h",
        "with_stack.h",
        "world.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":options",
        "//base",
        "//base:time",
        "//preempt",
        "//scheduler/extension",
        "//scheduler/internal/core",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/lifecycle",
        "//scheduler/internal/safepoint",
        "//scheduler/internal/stacks",
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//stack",
        "//syscall",
        "//syscall:errno",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_library(
    name = "options",
    hdrs = [
        "go_options.h",
        "options.h",
    ],
    visibility = [":__subpackages__"],
    deps = ["//base:time"],
)

TEST_DEPS = [
    ":scheduler",
    "//testing:fixture",
    "//testing:test_util",
]

weft_cc_library(
    name = "go_suite",
    testonly = True,
    srcs = ["go_test.cc"],
    copts = ["-O2"],  # Optimized code reuses the addresses of thread-local variables.
    deps = TEST_DEPS,
    alwayslink = True,
)

weft_cc_test(
    name = "go_test",
    deps = [":go_suite"],
)

# The same tests, with the runtime and the goroutines in a shared library.
weft_cc_binary(
    name = "libgo_suite.so",
    testonly = True,
    linkopts = ["-Wl,--undefined=main"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        ":go_suite",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "go_shared_test",
    size = "small",
    srcs = [":libgo_suite.so"],
    tags = ["no-qemu"],
    target_compatible_with = skipped_under("asan", "tsan"),  # They need the wrappers in the executable.
)

weft_cc_test(
    name = "overload_test",
    size = "medium",
    srcs = ["overload_test.cc"],
    deps = TEST_DEPS + ["//debug"],
)

weft_cc_test(
    name = "parker_test",
    srcs = ["parker_test.cc"],
    deps = TEST_DEPS,
)

weft_cc_test(
    name = "runtime_test",
    size = "medium",
    srcs = ["runtime_test.cc"],
    deps = TEST_DEPS,
)

weft_cc_test(
    name = "preemption_test",
    srcs = ["preemption_test.cc"],
    deps = TEST_DEPS + [
        "@abseil-cpp//absl/synchronization",
    ],
)

weft_cc_test(
    name = "blocking_test",
    srcs = ["blocking_test.cc"],
    deps = TEST_DEPS + [
        "//base:deny_syscalls",
    ],
)

weft_cc_test(
    name = "world_test",
    srcs = ["world_test.cc"],
    deps = TEST_DEPS,
)

weft_cc_test(
    name = "stress_test",
    srcs = ["stress_test.cc"],
    deps = TEST_DEPS + [
        "@abseil-cpp//absl/strings",
        "@glog",
    ],
)
