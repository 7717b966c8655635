load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")
load(":defs.bzl", "headers_of")

headers_of(
    name = "production_headers",
    library = "//scheduler",
)

headers_of(
    name = "slot_wait_table_headers",
    library = "//sync:slot_wait_table",
)

# A target of its own, since it cannot be compiled together with the header that it replaces.
weft_cc_library(
    name = "shadow_policy",
    testonly = True,
    hdrs = ["shadow/weft/selected_queue_policy.h"],
    deps = [":production_headers"],
)

# The production sources, compiled again with the headers under shadow/ in place of the real ones.
weft_cc_test(
    name = "model_test",
    srcs = [
        "assertions.h",
        "explorer.cc",
        "explorer.h",
        "explorer_test.cc",
        "globals.cc",
        "lease_test.cc",
        "memory_model.cc",
        "memory_model.h",
        "model_state.h",
        "modeled_queues.h",
        "run_queue_test.cc",
        "shadow/weft/base/atomic.h",
        "slot_wait_test.cc",
        "spawn_stack_test.cc",
        "stop_the_world_test.cc",
        "wake_test.cc",
        "//base:modeled_sources",
        "//gc_stw:modeled_sources",
        "//scheduler/internal/run_queue:modeled_sources",
        "//scheduler/internal/state:modeled_sources",
    ],
    copts = [
        "-iquoteverify/shadow",
        "-Dclock_gettime=ReadModeledClock",
        "-UWEFT_DEBUG_CHECKS",  # The checks keep their state in thread-locals.
        "-O2",
    ],
    # The model is of x86-64, and sanitizers do not support the explorer's copying of stacks.
    target_compatible_with = ["@platforms//cpu:x86_64"] + select({
        "//bazel:asan": ["@platforms//os:none"],
        "//bazel:tsan": ["@platforms//os:none"],
        "//conditions:default": [],
    }),
    deps = [
        ":production_headers",
        ":shadow_policy",
        ":slot_wait_table_headers",
    ],
)
