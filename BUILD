load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library")
load("//bazel:doc_test.bzl", "weft_doc_test")
load("//bazel:shared_library.bzl", "shared_library_parts")

exports_files(
    [
        ".clang-tidy",
        "MODULE.bazel",
        "bazelw",
    ],
    visibility = [
        "//bazel:__pkg__",
        "//tools:__pkg__",
    ],
)

# One flag for each replaceable component, such as --//:preemption=//preempt:use_cooperative.
[
    label_flag(
        name = component,
        build_setting_default = default,
        visibility = ["//visibility:public"],
    )
    for component, default in {
        "handoff": "//syscall:use_lazy",
        "poller": "//netpoll:use_uring",
        "preemption": "//preempt:use_signal",
        "queue_policy": "//scheduler/policy:use_work_stealing",
        "stack_allocator": "//stack:use_pooled",
    }.items()
]

# What //scheduler needs in order to link.
weft_cc_library(
    name = "components",
    visibility = ["//visibility:public"],
    deps = [
        ":handoff",
        ":preemption",
        ":stack_allocator",
        "//syscall:wrappers",
    ],
)

weft_cc_library(
    name = "flush_logs",
    srcs = ["flush_logs.cc"],
    deps = ["//scheduler/extension"],
    alwayslink = True,
)

weft_cc_library(
    name = "runtime",
    srcs = ["components.cc"],
    hdrs = [
        "components.h",
        "weft.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":components",
        ":flush_logs",
        "//debug",
        "//net",
        "//netpoll",
        "//scheduler",
        "//sync",
        "@abseil-cpp//absl/strings",
    ],
)

# The contents of libweft.so.
shared_library_parts(
    name = "shared_library_parts",
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":runtime",
        "//gc",
    ],
)

weft_cc_binary(
    name = "libweft.so",
    srcs = [":shared_library_parts"],
    linkopts = ["-Wl,-soname,libweft.so"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":shared_library_parts"],
)

# Replaces :runtime and //gc in a program or a library that uses libweft.so.
weft_cc_library(
    name = "shared_runtime",
    srcs = [":libweft.so"],
    visibility = ["//visibility:public"],
    deps = [":shared_library_parts"],
)

weft_doc_test(
    name = "readme_test",
    docs = ["README.md"],
    programs = 1,
    deps = [":runtime"],
)
