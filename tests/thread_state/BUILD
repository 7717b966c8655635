load("//bazel:defs.bzl", "weft_cc_test")

weft_cc_test(
    name = "thread_state_test",
    srcs = [
        "process_test.cc",
        "thread_state_test.cc",
    ],
    tags = ["no-qemu"],
    deps = [
        "//base",
        "//scheduler",
        "//testing:fixture",
        "//testing:test_util",
    ],
)
