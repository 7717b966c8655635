load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")

exports_files(
    [
        "context_switch.S",
        "context_switch.h",
    ],
    visibility = ["//tests/libraries:__pkg__"],
)

weft_cc_library(
    name = "stack",
    srcs = [
        "cache.cc",
        "context.cc",
        "context_switch.S",
        "internal/packed_stack_store.cc",
        "internal/packed_stack_store.h",
        "internal/virtual_memory.cc",
        "internal/virtual_memory.h",
        "overflow.cc",
        "packer.cc",
        "sanitizer.cc",
        "segment.cc",
        "usage.cc",
    ],
    hdrs = [
        "allocator.h",
        "cache.h",
        "context.h",
        "context_switch.h",
        "overflow.h",
        "packer.h",
        "sanitizer.h",
        "segment.h",
        "stack.h",
        "usage.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:signal_chain",
        "//base:signal_context",
        "@abseil-cpp//absl/base:config",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

weft_cc_library(
    name = "pooled",
    srcs = [
        "internal/guard_cache.cc",
        "internal/guard_cache.h",
        "internal/slab.cc",
        "internal/slab.h",
        "pooled_allocator.cc",
    ],
    hdrs = ["pooled_allocator.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":stack",
        "//base",
    ],
)

weft_cc_library(
    name = "use_pooled",
    srcs = ["use_pooled.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":pooled",
        ":stack",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "mapped",
    srcs = ["mapped_allocator.cc"],
    hdrs = ["mapped_allocator.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":stack",
        "//base",
    ],
)

weft_cc_library(
    name = "use_mapped",
    srcs = ["use_mapped.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":mapped",
        ":stack",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "test_kernel",
    testonly = True,
    srcs = ["testing/kernel.cc"],
    hdrs = ["testing/kernel.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":stack",
        "//base",
    ],
)

# A test that links this library runs as on a kernel without guard regions.
weft_cc_library(
    name = "old_kernel",
    testonly = True,
    srcs = ["testing/old_kernel.cc"],
    visibility = ["//visibility:public"],
    deps = [":test_kernel"],
    alwayslink = True,
)

weft_cc_library(
    name = "fixtures",
    testonly = True,
    hdrs = [
        "testing/fiber.h",
        "testing/stack_test.h",
    ],
    deps = [
        ":stack",
        ":test_kernel",
        "//base",
        "//base:test_util",
        "@googletest//:gtest",
    ],
)

weft_cc_library(
    name = "conformance",
    testonly = True,
    srcs = ["conformance.cc"],
    visibility = ["//visibility:public"],
    deps = [":fixtures"],
    alwayslink = True,
)

weft_cc_library(
    name = "pooled_tests",
    testonly = True,
    srcs = ["pooled_allocator_test.cc"],
    deps = [
        ":fixtures",
        ":pooled",
        "//base:deny_syscalls",
    ],
    alwayslink = True,
)

# These tests run with every allocator.
weft_cc_library(
    name = "common_tests",
    testonly = True,
    srcs = [
        "cache_test.cc",
        "context_test.cc",
        "overflow_test.cc",
        "packer_test.cc",
        "usage_test.cc",
    ],
    deps = [":fixtures"],
    alwayslink = True,
)

[
    weft_cc_test(
        name = allocator + suffix,
        deps = [
            ":common_tests",
            ":conformance",
            ":use_" + allocator,
        ] + specific_tests + kernel,
    )
    for allocator, specific_tests in [
        (
            "pooled",
            [":pooled_tests"],
        ),
        ("mapped", []),
    ]
    for suffix, kernel in [
        ("_test", []),
        (
            "_old_kernel_test",
            [":old_kernel"],
        ),
    ]
]

weft_cc_binary(
    name = "stack_benchmark",
    testonly = True,
    srcs = ["stack_benchmark.cc"],
    deps = [
        ":stack",
        ":test_kernel",
        ":use_pooled",
        "@google_benchmark//:benchmark_main",
    ],
)
