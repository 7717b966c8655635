load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")

# The API, with the poller that --//:poller selects.
weft_cc_library(
    name = "net",
    hdrs = ["net.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":without_poller",
        "//:poller",
    ],
)

# For a program that links a definition of MakePoller itself.
weft_cc_library(
    name = "without_poller",
    srcs = [
        "conn.cc",
        "dial.cc",
        "handle.cc",
        "internal/address.cc",
        "internal/address.h",
        "internal/control_operation.h",
        "internal/endpoint.cc",
        "internal/endpoint.h",
        "internal/fd_endpoint.cc",
        "internal/fd_endpoint.h",
        "internal/io_result.cc",
        "internal/io_result.h",
        "internal/kernel_copier.cc",
        "internal/kernel_copier.h",
        "internal/nonblocking_io.cc",
        "internal/nonblocking_io.h",
        "internal/poller_io_source.cc",
        "internal/poller_io_source.h",
        "internal/resolver.cc",
        "internal/resolver.h",
        "internal/socket.cc",
        "internal/socket.h",
        "internal/transfer_batcher.cc",
        "internal/transfer_batcher.h",
        "listener.cc",
        "packet_conn.cc",
        "pipe.cc",
        "reader.cc",
        "stream.cc",
        "wait_fd.cc",
        "writer.cc",
    ],
    hdrs = [
        "conn.h",
        "handle.h",
        "listener.h",
        "net.h",
        "packet_conn.h",
        "reader.h",
        "stream.h",
        "wait_fd.h",
        "writer.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:time",
        "//netpoll",
        "//scheduler",
        "//sync:chan",
        "//sync:context",
        "@abseil-cpp//absl/container:fixed_array",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

weft_cc_library(
    name = "test_support",
    testonly = True,
    hdrs = ["test_support.h"],
    visibility = [
        "//examples:__subpackages__",
        "//net:__subpackages__",
    ],
    deps = [
        ":without_poller",
        "//scheduler",
        "//sync:chan",
        "//sync:context",
        "//sync:wait_group",
        "//testing:fixture",
        "//testing:test_util",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@glog",
        "@googletest//:gtest",
    ],
)

# Each suite is compiled once, and run with each poller.
SUITES = [
    "conn",
    "deadline",
    "descriptor",
    "listener",
    "scheduling",
]

[
    weft_cc_library(
        name = suite + "_suite",
        testonly = True,
        srcs = [suite + "_test.cc"],
        deps = [":test_support"],
        alwayslink = True,
    )
    for suite in SUITES
]

[
    weft_cc_test(
        name = "%s_%s_test" % (suite, poller),
        # Sanitizer builds do not batch, so every poller runs the same code in this package.
        tags = [] if poller == "epoll" else ["component-variant"],
        deps = [
            suite + "_suite",
            "//netpoll:use_" + poller,
        ],
    )
    for suite in SUITES
    for poller in [
        "epoll",
        "sharded_epoll",
        "uring",
    ]
]

weft_cc_test(
    name = "resolver_test",
    srcs = ["resolver_test.cc"],
    deps = [
        ":net",
        ":test_support",
    ],
)

weft_cc_test(
    name = "stream_test",
    srcs = ["stream_test.cc"],
    deps = [
        ":net",
        ":test_support",
        "//base:deny_syscalls",
    ],
)
