"""Tests the runtime under the restrictions that docs/deployment.md describes."""

load("//bazel:defs.bzl", "skipped_under", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:script.bzl", "weft_script_test")

# The numbers of the system calls in the table of docs/deployment.md that this architecture has.
genrule(
    name = "documented_system_calls",
    testonly = True,
    srcs = ["//docs:deployment.md"],
    outs = ["documented_system_calls.inc"],
    cmd = """sed -n '/^## System calls/,/^## /p' $< | grep '^|' | grep -o '`[a-z0-9_]*`' |
             sed 's/`\\(.*\\)`/#ifdef SYS_\\1\\nSYS_\\1,\\n#endif/' >$@""",
)

weft_cc_library(
    name = "child_process",
    testonly = True,
    hdrs = [
        "child_process.h",
        "documented_system_calls.inc",
    ],
    deps = [
        "//:runtime",
        "//base:test_util",
        "@abseil-cpp//absl/functional:function_ref",
        "@googletest//:gtest",
    ],
)

weft_cc_test(
    name = "deployment_test",
    size = "medium",
    srcs = [
        "limits_test.cc",
        "memory_test.cc",
        "old_kernel_test.cc",
        "system_calls_test.cc",
    ],
    tags = [
        "no-qemu",  # QEMU has no seccomp or address space limit.
        "no-sandbox",  # In the sandbox's user namespace, root cannot change its id or lock memory.
    ],
    # Sanitizers make system calls of their own, ignore mlockall, and need unlimited address space.
    target_compatible_with = skipped_under("asan", "tsan"),
    deps = [
        ":child_process",
        "//:runtime",
        "//base",
        "//gc",
        "//net",
        "//scheduler/extension",
        "//stack:test_kernel",
        "//testing:test_util",
    ],
)

weft_cc_binary(
    name = "parked_goroutines",
    testonly = True,
    srcs = ["parked_goroutines.cc"],
    deps = [
        "//:runtime",
        "//scheduler/extension",
    ],
)

# Needs gdb and systemd-analyze.
weft_script_test(
    name = "tools_test",
    size = "medium",
    src = "tools_test.py",
    data = [
        "documented_system_calls.inc",
        ":parked_goroutines",
        "//debug:weft_gdb.py",
    ],
    tags = ["manual"],
)
