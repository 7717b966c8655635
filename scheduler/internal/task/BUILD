load("//bazel:defs.bzl", "weft_cc_library")

# The goroutine record and its parts.
weft_cc_library(
    name = "task",
    srcs = [
        "cold_data.cc",
        "foreign_frames.cc",
        "inherited_values.cc",
        "local_values.cc",
        "status.cc",
        "suspend_parked.cc",
    ],
    hdrs = [
        "cold_data.h",
        "foreign_frames.h",
        "goroutine.h",
        "inherited_values.h",
        "join_block.h",
        "lazy_task.h",
        "level.h",
        "local_values.h",
        "record_pool.h",
        "status.h",
        "suspend_parked.h",
        "timer_entry.h",
        "waiter.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//scheduler:options",
        "//scheduler/internal:tuning",
        "//scheduler/internal/instrumentation",
        "//scheduler/policy",
        "//stack",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)
