load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

config_setting(
    name = "optimized",
    values = {"compilation_mode": "opt"},
)

config_setting(
    name = "hostile",
    define_values = {"weft_hostile": "true"},
)

# Public, so that components outside this repository can use it.
weft_cc_library(
    name = "base",
    srcs = [
        "arena.cc",
        "atomic.cc",
        "biased_lock.cc",
        "escaped_text.cc",
        "fatal.cc",
        "library_kind.cc",
        "lock_rank.cc",
        "process_limits.cc",
        "signal_stack.cc",
        "slow_switch.cc",
        "spin_lock.cc",
        "thread_state.cc",
    ] + select({
        ":hostile": ["fault_injection.cc"],
        "//conditions:default": [],
    }),
    hdrs = [
        "arena.h",
        "atomic.h",
        "backoff.h",
        "biased_lock.h",
        "captured_result.h",
        "clock.h",
        "discard_result.h",
        "errno_saver.h",
        "escaped_text.h",
        "fatal.h",
        "fatal_note.h",
        "fault_injection.h",
        "interposed.h",
        "intrusive_list.h",
        "jemalloc.h",
        "leak_checker.h",
        "library_kind.h",
        "lock_rank.h",
        "note.h",
        "page_vector.h",
        "platform.h",
        "process_limits.h",
        "random.h",
        "sanitizer.h",
        "signal_mask.h",
        "signal_safe_lock.h",
        "signal_stack.h",
        "single_writer.h",
        "slow_switch.h",
        "spin_lock.h",
        "start_thread.h",
        "thread_state.h",
    ],
    defines = select({
        ":optimized": [],
        "//conditions:default": ["WEFT_DEBUG_CHECKS"],
    }) + select({
        ":hostile": ["WEFT_HOSTILE"],
        "//conditions:default": [],
    }),
    linkopts = [
        "-pthread",
        # Link-time optimization does not see the assembly that refers to this symbol.
        "-Wl,--undefined=weft_thread_state",
        # Threads, signal handlers and other libraries refer to weft's code until the process ends,
        # so dlclose must not unmap a shared library that has it.
        "-Wl,-z,nodelete",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/base:config",
        "@abseil-cpp//absl/base:core_headers",
    ],
)

weft_cc_library(
    name = "deny_syscalls",
    testonly = True,
    hdrs = ["deny_syscalls.h"],
    visibility = ["//:__subpackages__"],
    deps = [":base"],
)

weft_cc_library(
    name = "environment",
    hdrs = ["environment.h"],
    visibility = ["//:__subpackages__"],
    deps = ["@abseil-cpp//absl/strings"],
)

weft_cc_library(
    name = "signal_chain",
    srcs = ["signal_chain.cc"],
    hdrs = ["signal_chain.h"],
    visibility = ["//visibility:public"],
    deps = [":base"],
)

weft_cc_library(
    name = "signal_context",
    hdrs = ["signal_context.h"],
    visibility = ["//visibility:public"],
    deps = [":base"],
)

weft_cc_library(
    name = "test_util",
    testonly = True,
    srcs = ["test_util.cc"],
    hdrs = ["test_util.h"],
    visibility = ["//:__subpackages__"],
    deps = [":base"],
)

weft_cc_library(
    name = "time",
    hdrs = ["time.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":base",
        "@abseil-cpp//absl/time",
    ],
)

weft_cc_test(
    name = "base_test",
    srcs = [
        "backoff_test.cc",
        "base_test.cc",
        "biased_lock_test.cc",
        "escaped_text_test.cc",
        "intrusive_list_test.cc",
        "test_util_test.cc",
    ],
    deps = [
        ":base",
        ":test_util",
        ":time",
    ],
)

filegroup(
    name = "modeled_sources",
    srcs = [
        "biased_lock.cc",
        "spin_lock.cc",
    ],
    visibility = ["//verify:__pkg__"],
)
