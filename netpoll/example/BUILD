load("//bazel:defs.bzl", "weft_cc_test")

# The example is a test so that CI runs it. `bazel run` shows its output.
weft_cc_test(
    name = "event_loop",
    srcs = ["event_loop.cc"],
    main = False,
    deps = [
        "//base",
        "//netpoll",
        "//netpoll:use_epoll",
    ],
)
