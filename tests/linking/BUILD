# weft in static programs, in plugins and as libweft.so.

load("//bazel:defs.bzl", "skipped_under", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:script.bzl", "weft_script_test")

package(default_testonly = True)

# The sanitizers need the wrappers in a dynamically linked executable.
WITHOUT_SANITIZERS = skipped_under("asan", "tsan")

# //:runtime's components, with the wrappers that --linkopt=-static would select.
STATIC_RUNTIME = [
    "//:handoff",
    "//:preemption",
    "//:stack_allocator",
    "//debug",
    "//sync",
    "//syscall:static_wrappers",
]

weft_cc_library(
    name = "checks_header",
    hdrs = ["checks.h"],
)

# It links nothing of weft, so that it is compiled once for every kind of link.
weft_cc_library(
    name = "checks",
    srcs = ["checks.cc"],
    copts = ["-fvisibility=hidden"],
    visibility = ["//tests/libraries:__pkg__"],
    deps = [
        ":checks_header",
        "//:shared_library_parts",
    ],
    alwayslink = True,
)

[
    weft_cc_binary(
        name = "lib%s.so" % name,
        additional_linker_inputs = ["exports.lds"],
        linkopts = ["-Wl,-z,lazy"] + linkopts,
        linkshared = True,
        target_compatible_with = WITHOUT_SANITIZERS,
        deps = [":checks"] + deps,
    )
    for name, deps, linkopts in [
        (
            "uses_libweft",
            ["//:shared_runtime"],
            [],
        ),
        (
            "with_hidden_weft",
            ["//:runtime"],
            ["-Wl,--version-script=$(location exports.lds)"],
        ),
        ("with_static_wrappers", STATIC_RUNTIME, []),
        (
            "with_weft",
            ["//:runtime"],
            [],
        ),
    ]
]

[
    weft_cc_binary(
        name = name,
        srcs = ["checks_main.cc"],
        linkopts = linkopts,
        target_compatible_with = WITHOUT_SANITIZERS,
        deps = [
            ":checks",
            ":checks_header",
        ] + deps,
    )
    for name, deps, linkopts in [
        (
            "shared_program",
            ["//:shared_runtime"],
            [],
        ),
        (
            "static_program",
            STATIC_RUNTIME,
            ["-static"],
        ),
        (
            "static_program_with_default_wrappers",
            ["//:runtime"],
            ["-static"],
        ),
    ]
]

[
    weft_cc_binary(
        name = "lib%s.so" % name,
        srcs = [name + ".c"],
        linkopts = ["-Wl,-z,lazy"],
        linkshared = True,
    )
    for name in ("bypass_library", "mutex_library")
]

weft_cc_library(
    name = "test_support",
    hdrs = ["test_support.h"],
    deps = [
        "//base",
        "@googletest//:gtest",
    ],
)

weft_cc_test(
    name = "dlopen_test",
    srcs = ["dlopen_test.cc"],
    data = [
        ":libbypass_library.so",
        ":libmutex_library.so",
        ":libuses_libweft.so",
        ":libwith_hidden_weft.so",
        ":libwith_static_wrappers.so",
        ":libwith_weft.so",
        ":shared_program",
        ":static_program",
        ":static_program_with_default_wrappers",
    ],
    tags = ["no-qemu"],
    target_compatible_with = WITHOUT_SANITIZERS,
    deps = [
        ":checks_header",
        ":test_support",
        "//base",
    ],
)

weft_cc_test(
    name = "shared_runtime_test",
    srcs = ["shared_runtime_test.cc"],
    data = [
        ":libuses_libweft.so",
        ":libwith_hidden_weft.so",
    ],
    tags = ["no-qemu"],
    target_compatible_with = WITHOUT_SANITIZERS,
    deps = [
        ":checks_header",
        ":test_support",
        "//:shared_runtime",
        "@glog",
    ],
)

weft_script_test(
    name = "inline_variables_test",
    src = "inline_variables_test.sh",
    data = ["//:libweft.so"],
    target_compatible_with = WITHOUT_SANITIZERS,
)
