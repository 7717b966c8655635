load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("@weft//scheduler/policy:defs.bzl", "weft_queue_policy")

# NAME.cc and its dependencies. Each is built and run with and without exceptions.
PROGRAMS = {
    "https": [
        "@weft//:runtime",
        "@weft//net/http",
        "@weft//net/tls",
    ],
    "runtime": ["@weft//:runtime"],
    "stack_alone": [
        "@googletest//:gtest_main",
        "@weft//stack",
        "@weft//stack:use_pooled",
    ],
}

[
    cc_test(
        name = name + suffix,
        size = "small",
        srcs = [name + ".cc"],
        copts = [
            "-Wall",
            "-Wextra",
            "-Werror",
        ] + copts,
        features = ["-precompiled_header"],  # it was built with exceptions
        deps = deps,
    )
    for name, deps in PROGRAMS.items()
    for suffix, copts in [
        ("", []),
        (
            "_no_exceptions",
            ["-fno-exceptions"],
        ),
    ]
]

# The project's own components, which --config=own selects.

cc_library(
    name = "own_policy",
    hdrs = ["own_policy.h"],
    deps = ["@weft//scheduler/policy"],
)

[
    weft_queue_policy(
        name = name,
        header = "own_policy.h",
        type = type,
        visibility = ["//visibility:public"],
        deps = [":own_policy"],
    )
    for name, type in [
        ("use_short_rings", "::ShortRings"),
        ("use_invalid_policy", "::InvalidPolicy"),
    ]
]

cc_library(
    name = "use_wiping_allocator",
    srcs = ["own_allocator.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "@weft//stack",
        "@weft//stack:mapped",
    ],
    alwayslink = True,
)

cc_test(
    name = "conformance",
    size = "small",
    linkstatic = True,
    tags = ["manual"],
    deps = [
        "@googletest//:gtest_main",
        "@weft//:stack_allocator",
        "@weft//scheduler/policy:conformance",
        "@weft//stack:conformance",
    ],
)

cc_test(
    name = "policy_hooks_test",
    size = "small",
    srcs = ["policy_hooks_test.cc"],
    linkstatic = True,
    tags = ["manual"],
    deps = [
        ":own_policy",
        "@googletest//:gtest_main",
        "@weft//:runtime",
    ],
)
