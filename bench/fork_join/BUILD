load("//bazel:defs.bzl", "weft_cc_binary")

# bench/compare_fork_join runs it beside tbb_main.cc.
weft_cc_binary(
    name = "fork_join",
    srcs = [
        "weft_main.cc",
        "workloads.h",
    ],
    deps = [
        "//:runtime",
        "@abseil-cpp//absl/strings",
    ],
)
