load("//bazel:defs.bzl", "skipped_under", "weft_cc_binary")
load("//bazel:script.bzl", "weft_script_test")

weft_cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    deps = ["//:runtime"],
)

weft_cc_binary(
    name = "spinner",
    srcs = ["spinner.cc"],
    deps = ["//:runtime"],
)

weft_cc_binary(
    name = "sieve",
    srcs = ["sieve.cc"],
    deps = [
        "//:runtime",
        "@gflags",
        "@glog",
    ],
)

weft_cc_binary(
    name = "parallel_sort",
    srcs = ["parallel_sort.cc"],
    deps = ["//:runtime"],
)

weft_cc_binary(
    name = "checksum",
    srcs = ["checksum.cc"],
    deps = [
        "//:runtime",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@gflags",
        "@openssl//:crypto",
    ],
)

weft_script_test(
    name = "examples_test",
    src = "examples_test.py",
    data = [
        ":checksum",
        ":hello",
        ":parallel_sort",
        ":sieve",
        ":spinner",
    ],
)

weft_cc_binary(
    name = "million",
    srcs = ["million.cc"],
    deps = [
        "//:runtime",
        "@gflags",
    ],
)

weft_script_test(
    name = "million_test",
    src = "million_test.py",
    data = [":million"],
    target_compatible_with = skipped_under("asan", "tsan"),  # It measures and limits memory.
)
