load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:script.bzl", "weft_script", "weft_script_test")

SERVERS = [
    "http",
    "kv",
    "proxy",
]

weft_cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        "//:runtime",
        "//net",
        "@glog",
    ],
)

weft_cc_library(
    name = "server_main",
    srcs = ["server_main.cc"],
    hdrs = ["server_main.h"],
    deps = [
        ":server",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
        "@gflags",
        "@glog",
    ],
)

weft_cc_binary(
    name = "http",
    srcs = ["http.cc"],
    deps = [
        ":server_main",
        "//net/http",
        "//net/tls",
        "@gflags",
    ],
)

weft_cc_library(
    name = "kv_handler",
    srcs = [
        "kv.cc",
        "kv_store.cc",
        "resp.cc",
        "resp.h",
    ],
    hdrs = [
        "kv.h",
        "kv_store.h",
    ],
    deps = [
        ":server",
        "//:runtime",
        "//net",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_library(
    name = "proxy_handler",
    srcs = ["proxy.cc"],
    hdrs = ["proxy.h"],
    deps = [
        ":server",
        "@glog",
    ],
)

[
    weft_cc_binary(
        name = server,
        srcs = [server + "_main.cc"],
        deps = [
            server + "_handler",
            ":server_main",
            "@gflags",
        ],
    )
    for server in [
        "kv",
        "proxy",
    ]
]

weft_cc_test(
    name = "servers_test",
    srcs = ["servers_test.cc"],
    deps = [
        ":kv_handler",
        ":proxy_handler",
        "//net:test_support",
    ],
)

weft_script_test(
    name = "programs_test",
    src = "programs_test.py",
    args = ["ProgramsTest"],
    data = SERVERS,
)

# This is not a test target, because it needs Debian's curl, openssl, wrk and redis-tools.
# .ci/run runs it.
weft_script(
    name = "check_clients",
    src = "programs_test.py",
    args = ["RealClientsTest"],
    data = SERVERS,
)
