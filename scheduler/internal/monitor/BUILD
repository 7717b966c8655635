load("//bazel:defs.bzl", "weft_cc_library")

# Sysmon and the scavenger.
weft_cc_library(
    name = "monitor",
    srcs = [
        "oversubscription.cc",
        "preemption.cc",
        "priority_inheritance.cc",
        "scavenger.cc",
        "sysmon.cc",
        "sysmon_tick.cc",
        "thread_budget.cc",
    ],
    hdrs = [
        "early_demotion.h",
        "oversubscription.h",
        "preemption.h",
        "priority_inheritance.h",
        "scavenger.h",
        "sysmon.h",
        "sysmon_tick.h",
        "thread_budget.h",
    ],
    visibility = ["//scheduler:__subpackages__"],
    deps = [
        "//base",
        "//gc_stw",
        "//scheduler/internal:tuning",
        "//scheduler/internal/core",
        "//scheduler/internal/instrumentation",
        "//scheduler/internal/run_queue",
        "//scheduler/internal/safepoint",
        "//scheduler/internal/state",
        "//scheduler/internal/task",
        "//syscall",
    ],
)
