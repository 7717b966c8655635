load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

# It is a separate target because its flags rule out the precompiled header.
weft_cc_library(
    name = "debugger_layout",
    srcs = ["debugger_layout.cc"],
    hdrs = ["debugger_layout.h"],
    copts = [
        "-fno-access-control",
        "-Wno-invalid-offsetof",
    ],
    deps = [
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//stack",
    ],
)

# Starting and ending a runtime and the process.
weft_cc_library(
    name = "lifecycle",
    srcs = [
        "cpu_quota.cc",
        "crash.cc",
        "default_procs.cc",
        "exit.cc",
        "leak_check.cc",
        "machine_threads.cc",
        "settings.cc",
        "shutdown.cc",
        "startup.cc",
        "stdio_streams.cc",
        "threads.cc",
    ],
    hdrs = [
        "cpu_quota.h",
        "crash.h",
        "default_procs.h",
        "exit.h",
        "leak_check.h",
        "machine_threads.h",
        "settings.h",
        "shutdown.h",
        "startup.h",
        "stdio_streams.h",
        "threads.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        ":debugger_layout",
        "//base",
        "//base:environment",
        "//base:time",
        "//scheduler:options",
        "//scheduler/internal:tuning",
        "//scheduler/internal/core",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/monitor",
        "//scheduler/internal/safepoint",
        "//scheduler/internal/stacks",
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//stack",
        "//syscall",
        "//syscall:errno",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/synchronization",
    ],
)

weft_cc_test(
    name = "settings_test",
    srcs = ["settings_test.cc"],
    deps = [
        ":lifecycle",
        "//:components",
        "//base:test_util",
        "//scheduler",
    ],
)
