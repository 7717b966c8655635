# Tests with libraries and compilers that `//...` does not require. CONTRIBUTING.md lists them.

load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:script.bzl", "weft_script_test")

# For each test, a symbol that only its allocator defines, and the allocator's library.
ALLOCATORS = {
    "glibc": ("__libc_malloc", "-lc"),
    "shared_jemalloc": ("mallctl", "-ljemalloc"),
    "shared_tcmalloc": ("tc_malloc", "-ltcmalloc_minimal"),
    "static_jemalloc": ("mallctl", "-l:libjemalloc_pic.a"),
    "static_tcmalloc": ("tc_malloc", "-l:libtcmalloc_minimal.a"),
}

test_suite(
    name = "suite",
    tags = ["manual"],
    tests = [
        ":clients_test",
        ":context_switch_test",
        ":libraries_test",
        ":python_extension_test",
        "//examples/gateway:gateway_test",
    ] + [allocator + "_test" for allocator in ALLOCATORS],
)

weft_cc_test(
    name = "libraries_test",
    srcs = ["libraries_test.cc"],
    copts = [
        "-fopenmp",
        "-fprofile-arcs",
    ],
    data = [":libplugin.so"],
    linkopts = [
        "-fopenmp",
        "-fprofile-arcs",
        "-Wl,--export-dynamic-symbol=OnPluginLoaded",
    ],
    tags = ["manual"],
    deps = [
        "//scheduler",
        "//testing:fixture",
        "//testing:test_util",
        "@test_libraries",
    ],
)

weft_cc_test(
    name = "clients_test",
    size = "medium",
    srcs = ["clients_test.cc"],
    linkopts = [
        "-lcurl",
        "-lhiredis",
        "-lpq",
    ],
    main = False,
    tags = [
        "manual",
        "no-sandbox",  # Root runs PostgreSQL as another user, whom the sandbox does not have.
    ],
    deps = [
        "//net:test_support",
        "//process",
        "//syscall",
    ],
)

weft_cc_binary(
    name = "libplugin.so",
    testonly = True,
    srcs = ["plugin.c"],
    linkshared = True,
    tags = ["manual"],
)

weft_cc_library(
    name = "python_extension",
    testonly = True,
    srcs = ["python_extension.cc"],
    copts = ["-fvisibility=hidden"],
    tags = ["manual"],
    deps = [
        "//:shared_library_parts",
        "//tests/linking:checks",
        "@test_libraries//:python_headers",
    ],
    alwayslink = True,
)

[
    weft_cc_binary(
        name = "libextension_%s.so" % name,
        testonly = True,
        linkshared = True,
        tags = ["manual"],
        deps = [
            ":python_extension",
            runtime,
        ],
    )
    for name, runtime in {
        "uses_libweft": "//:shared_runtime",
        "with_weft": "//:runtime",
    }.items()
]

weft_script_test(
    name = "python_extension_test",
    src = "python_extension_test.py",
    args = ["$(rootpath @test_libraries//:python)"],
    data = [
        ":libextension_uses_libweft.so",
        ":libextension_with_weft.so",
        "@test_libraries//:python",
    ],
    tags = ["manual"],
)

weft_cc_library(
    name = "allocator_suite",
    testonly = True,
    srcs = ["allocator_test.cc"],
    tags = ["manual"],
    deps = [
        "//scheduler",
        "//testing:fixture",
        "//testing:test_util",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

[
    weft_cc_test(
        name = allocator + "_test",
        env = {"ALLOCATOR_SYMBOL": symbol},
        linkopts = [
            "-rdynamic",
            library,
        ],
        tags = ["manual"],
        deps = [":allocator_suite"],
    )
    for allocator, (symbol, library) in ALLOCATORS.items()
]

weft_script_test(
    name = "context_switch_test",
    src = "context_switch_test.py",
    args = ["$(CC)"],
    data = [
        ":forced_shadow_stack",
        "//stack:context_switch.S",
        "//stack:context_switch.h",
    ],
    tags = ["manual"],
    toolchains = ["@rules_cc//cc:current_cc_toolchain"],
)

weft_cc_binary(
    name = "forced_shadow_stack",
    testonly = True,
    srcs = ["forced_shadow_stack.cc"],
    linkopts = ["-Wl,--wrap=weft_has_shadow_stack"],
    tags = ["manual"],
    deps = ["//stack"],
)
