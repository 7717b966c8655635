load("//bazel:defs.bzl", "weft_cc_library")

weft_cc_library(
    name = "tuning",
    hdrs = ["tuning.h"],
    visibility = ["//scheduler:__subpackages__"],
    deps = ["//base"],
)
