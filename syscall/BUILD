load("//bazel:defs.bzl", "skipped_under", "weft_cc_library", "weft_cc_test")
load("//bazel:doc_test.bzl", "weft_doc_test")

weft_cc_library(
    name = "syscall",
    srcs = [
        "call.cc",
        "probe.cc",
        "thread_listeners.h",
        "thread_owned_state.cc",
    ],
    hdrs = [
        "call.h",
        "handoff_policy.h",
        "lease.h",
        "probe.h",
        "thread_owned_state.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

[
    weft_cc_library(
        name = "use_" + policy,
        srcs = [policy + "_policy.cc"],
        visibility = ["//visibility:public"],
        deps = [
            ":syscall",
            "//base",
        ],
        alwayslink = True,
    )
    for policy in ("eager", "lazy")
]

config_setting(
    name = "wrappers_off",
    define_values = {"weft_libc_wrappers": "false"},
)

config_setting(
    name = "static_by_define",
    define_values = {"weft_libc_wrappers": "static"},
)

config_setting(
    name = "static_by_feature",
    values = {"features": "fully_static_link"},
)

config_setting(
    name = "static_by_linkopt",
    values = {"linkopt": "-static"},
)

config_setting(
    name = "static_by_pie_linkopt",
    values = {"linkopt": "-static-pie"},
)

# The libc wrappers, unless the build disables them.
weft_cc_library(
    name = "wrappers",
    visibility = ["//visibility:public"],
    deps = select({
        ":wrappers_off": [],
        "//conditions:default": [":wrappers_for_link_mode"],
    }),
)

weft_cc_library(
    name = "wrappers_for_link_mode",
    deps = select({
        ":static_by_define": [":static_wrappers"],
        ":static_by_feature": [":static_wrappers"],
        ":static_by_linkopt": [":static_wrappers"],
        ":static_by_pie_linkopt": [":static_wrappers"],
        "//conditions:default": [":libc_wrappers"],
    }),
)

WRAPPER_SOURCES = [
    "activate_wrappers.cc",
    "loaded_object.cc",
    "loaded_object.h",
    "wrap_blocking.cc",
    "wrap_locks.cc",
    "wrap_sigaction.cc",
    "wrap_static_initializers.cc",
    "wrap_thread_state.cc",
    "wrapper.cc",
    "wrapper.h",
]

WRAPPER_DEPS = [
    ":call_interceptor",
    ":syscall",
    "//base",
    "//base:signal_chain",
    "@abseil-cpp//absl/cleanup",
    "@abseil-cpp//absl/functional:function_ref",
]

# glibc's fortified inline definitions, such as that of read, would hide the wrappers from their
# aliases. -Wp also overrides a distribution's -Wp,-D_FORTIFY_SOURCE.
WRAPPER_COPTS = ["-Wp,-U_FORTIFY_SOURCE"]

weft_cc_library(
    name = "libc_wrappers",
    srcs = WRAPPER_SOURCES,
    copts = WRAPPER_COPTS,
    linkopts = [
        "-ldl",
        "-Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort",
    ],
    deps = WRAPPER_DEPS,
    alwayslink = True,
)

weft_cc_library(
    name = "call_interceptor",
    srcs = ["call_interceptor.cc"],
    hdrs = ["call_interceptor.h"],
    visibility = ["//net:__pkg__"],
    deps = ["//base"],
)

weft_cc_library(
    name = "static_wrapper_objects",
    srcs = WRAPPER_SOURCES,
    # The next rule searches the machine code's symbol table.
    copts = WRAPPER_COPTS + ["-fno-lto"],
    features = ["-thin_lto"],
    local_defines = ["WEFT_STATIC_WRAPPERS"],
    deps = WRAPPER_DEPS,
    alwayslink = True,
)

genrule(
    name = "list_wrap_options",
    srcs = [":static_wrapper_objects"],
    outs = ["wrap_options.txt"],
    cmd = "export LC_ALL=C; grep -ahoE '__real_\\w+' $(SRCS) | sed s/__real_/--wrap=/ | sort -u >$@",
)

weft_cc_library(
    name = "static_wrappers",
    additional_linker_inputs = ["wrap_options.txt"],
    linkopts = ["-Wl,@$(location wrap_options.txt)"],
    visibility = ["//tests/linking:__pkg__"],
    deps = [":static_wrapper_objects"],
)

# Every target that depends on this one finds weft's <errno.h> before libc's.
weft_cc_library(
    name = "errno",
    hdrs = ["include/errno.h"],
    include_prefix = None,
    includes = ["include"],
    visibility = ["//visibility:public"],
)

weft_cc_library(
    name = "conformance",
    testonly = True,
    srcs = ["conformance.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":syscall",
        "//base",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

weft_cc_test(
    name = "eager_policy_test",
    deps = [
        ":conformance",
        ":use_eager",
    ],
)

weft_cc_test(
    name = "lazy_policy_test",
    srcs = ["lazy_policy_test.cc"],
    deps = [
        ":conformance",
        ":syscall",
        ":use_lazy",
        "//base",
    ],
)

weft_cc_test(
    name = "lease_test",
    srcs = ["lease_test.cc"],
    deps = [
        ":syscall",
        "//base",
        "//base:deny_syscalls",
        "//base:test_util",
    ],
)

weft_cc_test(
    name = "probe_test",
    srcs = ["probe_test.cc"],
    tags = ["no-qemu"],  # /proc describes the emulator.
    deps = [
        ":syscall",
        "//base",
        "//base:deny_syscalls",
        "//base:test_util",
    ],
)

weft_cc_library(
    name = "wrappers_suite",
    testonly = True,
    srcs = [
        "wrap_blocking_test.cc",
        "wrap_locks_test.cc",
        "wrap_sigaction_test.cc",
    ],
    deps = [
        ":syscall",
        "//base",
        "//base:signal_chain",
        "//base:test_util",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

weft_cc_test(
    name = "wrappers_test",
    deps = [
        ":libc_wrappers",
        ":wrappers_suite",
    ],
)

weft_cc_test(
    name = "static_wrappers_test",
    args = ["--gtest_filter=-*.IsFoundByDlsym"],  # A static program has no dynamic symbols.
    linkopts = ["-static"],
    target_compatible_with = skipped_under("asan", "tsan"),  # They cannot be linked statically.
    deps = [
        ":static_wrappers",
        ":wrappers_suite",
    ],
)

weft_cc_test(
    name = "errno_test",
    srcs = [
        "errno_test.cc",
        "errno_test_helper.c",
    ],
    copts = ["-O2"],
    # The sanitizers cannot follow a ucontext to another thread.
    target_compatible_with = skipped_under("asan", "tsan"),
    deps = [":errno"],
)

weft_cc_test(
    name = "busy_pool",
    srcs = ["example/busy_pool.cc"],
    main = False,
    deps = [
        ":syscall",
        "//base",
    ],
)

weft_doc_test(
    name = "readme_test",
    docs = ["README.md"],
    programs = 1,
    deps = [
        ":libc_wrappers",
        ":syscall",
    ],
)
