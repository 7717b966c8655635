load("//bazel:defs.bzl", "skipped_under", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "sync",
    visibility = ["//visibility:public"],
    deps = [
        ":after_func",
        ":chan",
        ":cond",
        ":connection_pool",
        ":context",
        ":future",
        ":group",
        ":mutex",
        ":once",
        ":parallel",
        ":rw_mutex",
        ":select",
        ":semaphore",
        ":signal_scope",
        ":signal_watcher",
        ":timer",
        ":wait_group",
    ],
)

weft_cc_library(
    name = "ref_ptr",
    srcs = ["internal/ref_ptr.h"],
    deps = ["//base"],
)

weft_cc_library(
    name = "after_func",
    srcs = ["after_func.cc"],
    hdrs = ["after_func.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":ref_ptr",
        "//base",
        "//base:time",
        "//scheduler",
    ],
)

# It includes the cancellable wait, which every other waiting primitive uses.
weft_cc_library(
    name = "context",
    srcs = [
        "context.cc",
        "internal/cancellable_wait.cc",
        "internal/cancellable_wait.h",
        "internal/context_state.cc",
        "internal/context_state.h",
    ],
    hdrs = ["context.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":after_func",
        ":ref_ptr",
        "//base",
        "//base:time",
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "slot_wait_table",
    srcs = ["internal/slot_wait_table.h"],
    visibility = ["//verify:__pkg__"],
    deps = ["//base"],
)

weft_cc_library(
    name = "chan",
    srcs = [
        "internal/chan_core.cc",
        "internal/chan_core.h",
        "internal/chan_operations.cc",
        "internal/chan_operations.h",
        "internal/chan_value.h",
        "internal/slot_sequence.cc",
        "internal/slot_sequence.h",
    ],
    hdrs = ["chan.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":ref_ptr",
        ":slot_wait_table",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

weft_cc_library(
    name = "select",
    srcs = [
        "case_list.cc",
        "internal/select_cases.h",
        "internal/select_operation.cc",
        "internal/select_operation.h",
    ],
    hdrs = [
        "case_list.h",
        "select.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":chan",
        ":context",
        ":future",
        ":join_internals",
        ":ref_ptr",
        "//base",
        "//base:time",
        "//scheduler",
        "@abseil-cpp//absl/cleanup",
    ],
)

weft_cc_library(
    name = "timer",
    srcs = ["timer.cc"],
    hdrs = ["timer.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":chan",
        "//base",
        "//base:time",
        "//scheduler",
    ],
)

TEST_DEPS = [
    ":context",
    ":wait_group",
    "//scheduler",
    "//testing:fixture",
    "//testing:test_util",
]

weft_cc_library(
    name = "chan_test_util",
    testonly = True,
    hdrs = ["chan_test_util.h"],
    deps = [
        ":chan",
        "//base",
        "//scheduler",
        "//testing:fixture",
    ],
)

weft_cc_test(
    name = "context_test",
    srcs = ["context_test.cc"],
    deps = TEST_DEPS + [
        ":chan_test_util",
    ],
)

weft_cc_test(
    name = "chan_test",
    srcs = ["chan_test.cc"],
    deps = TEST_DEPS + [
        ":chan_test_util",
        "@abseil-cpp//absl/hash",
    ],
)

weft_cc_test(
    name = "select_test",
    srcs = [
        "chan_model_test.cc",
        "select_test.cc",
    ],
    deps = TEST_DEPS + [
        ":chan_test_util",
        ":select",
        "//base",
    ],
)

weft_cc_test(
    name = "select_allocation_test",
    srcs = ["select_allocation_test.cc"],
    target_compatible_with = skipped_under("asan", "tsan"),  # which have their own operator new
    deps = TEST_DEPS + [
        ":chan_test_util",
        ":select",
    ],
)

weft_cc_test(
    name = "timer_test",
    srcs = ["timer_test.cc"],
    deps = TEST_DEPS + [
        ":after_func",
        ":chan_test_util",
        ":timer",
    ],
)

weft_cc_library(
    name = "lock_internals",
    srcs = [
        "internal/annotated_lock.h",
        "internal/spawn_with_epilogue.h",
        "internal/stale_waiters.h",
    ],
    deps = [
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/cleanup",
    ],
)

weft_cc_library(
    name = "wait_group",
    srcs = ["wait_group.cc"],
    hdrs = ["wait_group.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":lock_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "mutex",
    srcs = ["mutex.cc"],
    hdrs = ["mutex.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":lock_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "rw_mutex",
    srcs = ["rw_mutex.cc"],
    hdrs = ["rw_mutex.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":lock_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "cond",
    srcs = ["cond.cc"],
    hdrs = ["cond.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":lock_internals",
        ":mutex",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "once",
    srcs = ["once.cc"],
    hdrs = ["once.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "semaphore",
    srcs = ["semaphore.cc"],
    hdrs = ["semaphore.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":lock_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_library(
    name = "group",
    srcs = ["group.cc"],
    hdrs = ["group.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":join_internals",
        ":lock_internals",
        ":semaphore",
        ":wait_group",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "join_internals",
    srcs = [
        "internal/completion.cc",
        "internal/completion.h",
        "internal/first_failure.cc",
        "internal/first_failure.h",
        "internal/fork_join.cc",
        "internal/fork_join.h",
        "internal/future_state.h",
        "internal/parallel_loop.cc",
        "internal/parallel_loop.h",
    ],
    deps = [
        ":context",
        ":lock_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "future",
    hdrs = ["future.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":join_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

weft_cc_library(
    name = "parallel",
    hdrs = ["parallel.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":join_internals",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

weft_cc_library(
    name = "signal_watcher",
    srcs = ["signal_watcher.cc"],
    hdrs = ["signal_watcher.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":chan",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/base:no_destructor",
    ],
)

weft_cc_library(
    name = "signal_scope",
    srcs = ["signal_scope.cc"],
    hdrs = ["signal_scope.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":chan",
        ":context",
        ":signal_watcher",
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/status",
    ],
)

weft_cc_library(
    name = "connection_pool",
    hdrs = ["connection_pool.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":context",
        ":mutex",
        ":semaphore",
        "//base",
        "//base:time",
        "//scheduler",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

weft_cc_test(
    name = "mutex_test",
    srcs = [
        "mutex_test.cc",
        "wait_group_test.cc",
    ],
    deps = TEST_DEPS + [
        ":mutex",
    ],
)

weft_cc_test(
    name = "locks_test",
    srcs = [
        "cond_test.cc",
        "connection_pool_test.cc",
        "once_test.cc",
        "rw_mutex_test.cc",
        "semaphore_test.cc",
    ],
    deps = TEST_DEPS + [
        ":cond",
        ":connection_pool",
        ":once",
        ":rw_mutex",
        ":semaphore",
    ],
)

weft_cc_test(
    name = "group_test",
    srcs = [
        "future_test.cc",
        "group_test.cc",
        "join_test.cc",
        "parallel_test.cc",
    ],
    deps = TEST_DEPS + [
        ":chan",
        ":future",
        ":group",
        ":parallel",
        ":select",
    ],
)

weft_cc_test(
    name = "signal_watcher_test",
    srcs = [
        "signal_watcher_test.cc",
    ],
    deps = TEST_DEPS + [
        ":signal_scope",
        ":signal_watcher",
    ],
)
