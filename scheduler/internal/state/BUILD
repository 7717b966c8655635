load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

# Machines, processors and the global state.
weft_cc_library(
    name = "state",
    srcs = [
        "arming_allocator.cc",
        "blocking_poller.cc",
        "idle_set.cc",
        "machine.cc",
        "processor_set.cc",
        "processor_stacks.cc",
        "scheduler.cc",
    ],
    hdrs = [
        "arming_allocator.h",
        "backlogs.h",
        "blocking_poller.h",
        "goroutine_id.h",
        "idle_set.h",
        "io_source.h",
        "machine.h",
        "precise_sleep.h",
        "preempt_request.h",
        "priority_donors.h",
        "processor.h",
        "processor_set.h",
        "processor_stacks.h",
        "scheduler.h",
        "spinning_counters.h",
        "steal_backoff.h",
        "switch_counter.h",
        "wake_sampler.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//gc_stw",
        "//preempt",
        "//scheduler:options",
        "//scheduler/internal:tuning",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/run_queue",
        "//scheduler/internal/task",
        "//scheduler/internal/timer",
        "//stack",
        "//syscall",
        "//syscall:errno",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/base:dynamic_annotations",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

weft_cc_test(
    name = "steal_backoff_test",
    srcs = ["steal_backoff_test.cc"],
    deps = [
        ":state",
        "//:components",
    ],
)

filegroup(
    name = "modeled_sources",
    srcs = ["blocking_poller.cc"],
    visibility = ["//verify:__pkg__"],
)
