load("//bazel:defs.bzl", "skipped_under", "weft_cc_library", "weft_cc_test")
load("//bazel:doc_test.bzl", "weft_doc_test")

weft_cc_library(
    name = "preempt",
    hdrs = [
        "no_interrupt_scope.h",
        "preempter.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:signal_context",
    ],
)

weft_cc_library(
    name = "use_signal",
    srcs = [
        "leaf_routines.cc",
        "leaf_routines.h",
        "safe_points.cc",
        "safe_points.h",
        "signal_preempter.cc",
        "thread_signaler.cc",
        "thread_signaler.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":preempt",
        "//base",
        "//base:signal_chain",
        "//base:signal_context",
        "@abseil-cpp//absl/base:core_headers",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "use_cooperative",
    srcs = ["cooperative_preempter.cc"],
    visibility = ["//visibility:public"],
    deps = [":preempt"],
    alwayslink = True,
)

weft_cc_library(
    name = "test_threads",
    testonly = True,
    hdrs = ["test_threads.h"],
    deps = [
        ":preempt",
        "//base",
        "//base:test_util",
    ],
)

weft_cc_library(
    name = "conformance",
    testonly = True,
    srcs = ["conformance.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":preempt",
        ":test_threads",
        "//base",
        "//base:test_util",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

[
    weft_cc_test(
        name = kind + "_conformance_test",
        deps = [
            ":conformance",
            ":use_" + kind,
        ],
    )
    for kind in ("cooperative", "signal")
]

# TSan defers signal handlers, and calls them from its own runtime.
weft_cc_test(
    name = "signal_preempter_test",
    srcs = ["signal_preempter_test.cc"],
    tags = ["no-qemu"],  # Its death tests execute the binary again.
    target_compatible_with = skipped_under("tsan"),
    deps = [
        ":test_threads",
        ":use_signal",
        "//base",
        "//base:deny_syscalls",
        "//base:test_util",
    ],
)

weft_cc_test(
    name = "safe_points_test",
    srcs = ["safe_points_test.cc"],
    # ASan puts its own allocator and string routines in the executable.
    target_compatible_with = skipped_under("asan", "tsan"),
    deps = [
        ":test_threads",
        ":use_signal",
        "//base",
        "//base:signal_context",
        "//base:test_util",
    ],
)

weft_cc_test(
    name = "watchdog",
    srcs = ["example/watchdog.cc"],
    main = False,
    deps = [
        ":preempt",
        ":use_signal",
        "//base",
        "//base:signal_context",
    ],
)

weft_doc_test(
    name = "readme_test",
    docs = ["README.md"],
    programs = 1,
    deps = [
        ":preempt",
        ":use_signal",
    ],
)
