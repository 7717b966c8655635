"""Tests the runtime's stacks with each allocator, and with and without guard regions."""

load("//bazel:defs.bzl", "skipped_under", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "stack_test_util",
    testonly = True,
    hdrs = ["stack_test_util.h"],
    deps = [
        "//scheduler",
        "//stack:test_kernel",
        "//sync",
        "//testing:test_util",
        "@abseil-cpp//absl/functional:function_ref",
        "@glog",
        "@googletest//:gtest",
    ],
)

SUITES = [
    "growth",
    "memory",
    "reports",
]

[
    weft_cc_library(
        name = suite,
        testonly = True,
        srcs = [suite + "_test.cc"],
        copts = ["-O2"],  # Unoptimized, a wait's frames are too large to pack well.
        deps = [":stack_test_util"],
        alwayslink = True,
    )
    for suite in SUITES
]

[
    weft_cc_test(
        name = suite + suffix,
        size = "medium",
        # QEMU has no guard regions, address space limit or seccomp.
        tags = ["no-qemu"] + ([] if suffix == "_test" else ["component-variant"]),
        # Sanitizers enlarge frames, keep memory of their own, and need unlimited address space.
        target_compatible_with = [] if suite == "growth" else skipped_under("asan", "tsan"),
        deps = [
            suite,
            "//:handoff",
            "//:preemption",
            "//syscall:wrappers",
        ] + stacks,
    )
    for suite in SUITES
    for suffix, stacks in {
        "_mapped_test": ["//stack:use_mapped"],
        "_old_kernel_test": [
            "//stack:old_kernel",
            "//stack:use_pooled",
        ],
        "_test": ["//:stack_allocator"],
    }.items()
]
