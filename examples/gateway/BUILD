load("//bazel:defs.bzl", "weft_cc_binary")
load("//bazel:script.bzl", "weft_script_test")

# Needs Debian's libcurl4-openssl-dev and libhiredis-dev.
weft_cc_binary(
    name = "gateway",
    srcs = ["gateway.cc"],
    linkopts = [
        "-lcurl",
        "-lhiredis",
    ],
    tags = ["manual"],
    deps = [
        "//:runtime",
        "//net",
        "//net/http",
        "//net/tls",
        "@abseil-cpp//absl/strings",
        "@gflags",
    ],
)

# Also needs redis-server and openssl. //tests/libraries:suite includes it.
weft_script_test(
    name = "gateway_test",
    src = "gateway_test.py",
    data = [":gateway"],
    tags = ["manual"],
    visibility = ["//tests/libraries:__pkg__"],
)
