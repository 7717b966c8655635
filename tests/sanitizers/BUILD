load("//bazel:defs.bzl", "weft_cc_test")

weft_cc_test(
    name = "sanitizers_test",
    size = "medium",
    srcs = ["sanitizers_test.cc"],
    tags = ["no-qemu"],
    deps = [
        "//:runtime",
        "//base",
        "//testing",
        "//testing:test_util",
    ],
)
