load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

# The timer heap of a processor.
weft_cc_library(
    name = "timer",
    srcs = ["timer_heap.cc"],
    hdrs = ["timer_heap.h"],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//scheduler/internal:tuning",
        "//scheduler/internal/task",
    ],
)

weft_cc_test(
    name = "timer_heap_test",
    srcs = ["timer_heap_test.cc"],
    deps = [":timer"],
)
