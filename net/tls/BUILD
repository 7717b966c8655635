load("//bazel:defs.bzl", "skipped_under", "weft_cc_library", "weft_cc_test")

weft_cc_library(
    name = "tls",
    srcs = [
        "config.cc",
        "conn.cc",
        "internal/openssl.h",
        "internal/session.cc",
        "internal/session.h",
    ],
    hdrs = [
        "config.h",
        "conn.h",
        "tls.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:time",
        "//net",
        "//scheduler",
        "//sync:context",
        "//sync:mutex",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@openssl//:crypto",
        "@openssl//:ssl",
    ],
)

weft_cc_test(
    name = "tls_test",
    srcs = ["tls_test.cc"],
    # ThreadSanitizer cannot see the atomic operations of a prebuilt OpenSSL.
    target_compatible_with = skipped_under("tsan"),
    deps = [
        ":tls",
        "//net:test_support",
        "//net/http",
    ],
)
