load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:doc_test.bzl", "weft_doc_test")

weft_cc_library(
    name = "netpoll",
    srcs = ["io_batch.cc"],
    hdrs = [
        "io_batch.h",
        "poll_event.h",
        "poller.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "@abseil-cpp//absl/base:core_headers",
    ],
)

weft_cc_library(
    name = "epoll_poller",
    srcs = [
        "epoll_poller.cc",
        "poll_record_table.cc",
        "poll_record_table.h",
    ],
    hdrs = ["epoll_poller.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":netpoll",
        "//base",
    ],
)

weft_cc_library(
    name = "uring_poller",
    srcs = ["uring_poller.cc"],
    hdrs = ["uring_poller.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":epoll_poller",
        ":netpoll",
        "//base",
        "@liburing",
    ],
)

weft_cc_library(
    name = "use_epoll",
    srcs = ["use_epoll.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":epoll_poller",
        ":netpoll",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "use_uring",
    srcs = ["use_uring.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":netpoll",
        ":uring_poller",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "use_sharded_epoll",
    testonly = True,
    srcs = ["use_sharded_epoll.cc"],
    visibility = ["//net:__pkg__"],
    deps = [
        ":epoll_poller",
        ":netpoll",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "test_sockets",
    testonly = True,
    hdrs = ["test_sockets.h"],
    deps = ["//base"],
)

weft_cc_library(
    name = "conformance",
    testonly = True,
    srcs = [
        "batch_conformance.cc",
        "poller_conformance.cc",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":netpoll",
        ":test_sockets",
        "//base",
        "//base:deny_syscalls",
        "//base:test_util",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

weft_cc_test(
    name = "epoll_test",
    deps = [
        ":conformance",
        ":use_epoll",
    ],
)

weft_cc_test(
    name = "sharded_epoll_test",
    deps = [
        ":conformance",
        ":use_sharded_epoll",
    ],
)

weft_cc_test(
    name = "uring_test",
    srcs = ["uring_poller_test.cc"],
    deps = [
        ":conformance",
        ":uring_poller",
        ":use_uring",
        "@liburing",
    ],
)

weft_cc_binary(
    name = "echo_benchmark",
    testonly = True,
    srcs = ["echo_benchmark.cc"],
    deps = [
        ":epoll_poller",
        ":netpoll",
        ":test_sockets",
        ":uring_poller",
        "//base",
        "@google_benchmark//:benchmark_main",
    ],
)

weft_doc_test(
    name = "readme_test",
    docs = ["README.md"],
    programs = 1,
    deps = [
        ":netpoll",
        ":use_epoll",
    ],
)
