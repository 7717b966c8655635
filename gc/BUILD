load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "gc",
    srcs = [
        "control.cc",
        "internal/allocate.cc",
        "internal/allocate.h",
        "internal/allocation_cache.cc",
        "internal/allocation_cache.h",
        "internal/background_work.cc",
        "internal/background_work.h",
        "internal/collector.cc",
        "internal/collector.h",
        "internal/destructor_queue.cc",
        "internal/destructor_queue.h",
        "internal/gray_set.cc",
        "internal/gray_set.h",
        "internal/heap.cc",
        "internal/heap.h",
        "internal/layout.h",
        "internal/marker.cc",
        "internal/marker.h",
        "internal/object_kind.h",
        "internal/pacer.cc",
        "internal/pacer.h",
        "internal/page_allocator.cc",
        "internal/page_allocator.h",
        "internal/page_map.cc",
        "internal/page_map.h",
        "internal/pause.cc",
        "internal/pause.h",
        "internal/pause_log.h",
        "internal/sanitizer.h",
        "internal/span_pool.cc",
        "internal/span_pool.h",
        "internal/stack_scanner.cc",
        "internal/stack_scanner.h",
        "internal/sweep.cc",
        "internal/sweep.h",
        "internal/tagged_pointer.cc",
        "internal/tagged_pointer.h",
        "internal/telemetry.cc",
        "internal/telemetry.h",
        "internal/try_spawn.h",
        "internal/verify.cc",
        "internal/verify.h",
        "internal/write_barrier.h",
    ],
    hdrs = [
        "control.h",
        "gc.h",
        "ptr.h",
        "vector.h",
        "weak.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//:components",
        "//base",
        "//base:signal_context",
        "//base:time",
        "//preempt",
        "//scheduler",
        "//stack",
        "@abseil-cpp//absl/base:config",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

weft_cc_library(
    name = "test_support",
    testonly = True,
    hdrs = ["test_support.h"],
    deps = [
        ":gc",
        "//sync",
        "//testing:fixture",
        "//testing:test_util",
    ],
)

weft_cc_test(
    name = "ptr_test",
    srcs = ["ptr_test.cc"],
    deps = [":test_support"],
)

weft_cc_test(
    name = "control_test",
    srcs = ["control_test.cc"],
    deps = [
        ":test_support",
        "//:runtime",
        "//testing:simulate",
    ],
)

weft_cc_test(
    name = "stacks_test",
    srcs = ["stacks_test.cc"],
    deps = [
        ":test_support",
        "//scheduler",
    ],
)

weft_cc_test(
    name = "graph_test",
    srcs = ["graph_test.cc"],
    copts = ["-O2"],  # Optimized code keeps pointers in registers.
    deps = [
        ":test_support",
        "//base",
    ],
)

weft_cc_test(
    name = "no_exceptions_test",
    srcs = ["no_exceptions_test.cc"],
    copts = ["-fno-exceptions"],
    deps = [
        ":gc",
        "//testing:simulate",
    ],
)

weft_cc_binary(
    name = "pause_benchmark",
    srcs = ["pause_benchmark.cc"],
    deps = [
        ":gc",
        "//:runtime",
        "@gflags",
    ],
)
