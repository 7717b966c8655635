load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

# The local and global run queues.
weft_cc_library(
    name = "run_queue",
    srcs = [
        "global_queue.cc",
        "level_queue.cc",
        "level_selector.cc",
        "local_queue.cc",
        "spawn_stack.cc",
    ],
    hdrs = [
        "classify.h",
        "global_queue.h",
        "level_queue.h",
        "level_selector.h",
        "local_queue.h",
        "policy_traits.h",
        "remove_if.h",
        "spawn_stack.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//:queue_policy",
        "//base",
        "//scheduler/internal:tuning",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/task",
        "//scheduler/policy",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

weft_cc_test(
    name = "run_queue_test",
    srcs = [
        "level_selector_test.cc",
        "local_queue_test.cc",
    ],
    deps = [":run_queue"],
)

filegroup(
    name = "modeled_sources",
    srcs = [
        "global_queue.cc",
        "level_queue.cc",
        "local_queue.cc",
        "spawn_stack.cc",
    ],
    visibility = ["//verify:__pkg__"],
)
