"""The C++ rules as weft uses them. Each takes the attributes of the rule that it wraps."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load(":unity.bzl", "select_unity_sources")

_LIBRARY_HEADER = Label("//bazel:library_header")

def _split_headers(srcs):
    """Returns (headers, other sources). A macro cannot inspect a select(), so that is not split."""
    if type(srcs) != "list":
        return [], srcs
    headers = [src for src in srcs if str(src).endswith(".h")]
    return headers, [src for src in srcs if src not in headers]

def _add_dependency(deps, label):
    listed = type(deps) == "list" and label in [native.package_relative_label(dep) for dep in deps]
    return deps if listed else deps + [label]

def _select_precompiled_header(kwargs, inputs_attribute):
    """Returns `kwargs` with the precompiled header that suits the target, in `inputs_attribute`."""
    without_toolchain_header = kwargs | {"features": kwargs.get("features", []) + ["-precompiled_header"]}

    # Clang rejects a precompiled header that was built with other flags, such as without -O2.
    if kwargs.get("copts") or kwargs.get("cxxopts") or "-precompiled_header" in kwargs.get("features", []):
        return without_toolchain_header

    # The library header would make other projects depend on GoogleTest.
    if _LIBRARY_HEADER.repo_name or native.repo_name():
        return kwargs
    return without_toolchain_header | {
        inputs_attribute: kwargs.get(inputs_attribute, []) + [_LIBRARY_HEADER],
        "cxxopts": ["$(LIBRARY_HEADER_FLAGS)"],
        "toolchains": kwargs.get("toolchains", []) + [_LIBRARY_HEADER],
    }

def weft_cc_library(name, srcs = [], hdrs = [], linkstatic = True, unity = True, **kwargs):
    """A cc_library whose headers, private ones too, are included as "weft/<package>/x.h".

    With `unity = False` its sources are compiled separately even in a unity build.
    """
    private_headers, srcs = _split_headers(srcs)
    kwargs.setdefault("include_prefix", ("weft/" + native.package_name()).rstrip("/"))
    cc_library(
        name = name,
        srcs = select_unity_sources(name, srcs, kwargs.get("testonly")) if unity else srcs,
        hdrs = hdrs + private_headers,
        linkstatic = linkstatic,
        **_select_precompiled_header(kwargs, "additional_compiler_inputs")
    )

def _declare_program(rule, name, srcs, deps, **kwargs):
    headers, srcs = _split_headers(srcs)
    if headers:
        # Only a library can give headers their prefix.
        weft_cc_library(
            name = name + "_headers",
            testonly = kwargs.get("testonly"),
            hdrs = headers,
            visibility = ["//visibility:private"],
            deps = deps,
        )
        deps = deps + [name + "_headers"]
    srcs = select_unity_sources(name, srcs, kwargs.get("testonly"))
    rule(name = name, srcs = srcs, **_select_precompiled_header(kwargs | {"deps": deps}, "deps"))

def weft_cc_binary(name, srcs = [], deps = [], **kwargs):
    """A cc_binary whose own headers are included as "weft/<package>/x.h"."""
    _declare_program(cc_binary, name, srcs, deps, **kwargs)

def weft_cc_test(name, srcs = [], deps = [], main = True, size = "small", linkstatic = True, **kwargs):
    """A statically linked cc_test on GoogleTest. With `main = False` `srcs` defines main()."""
    deps = _add_dependency(deps, Label("@googletest//:gtest_main" if main else "@googletest//:gtest"))
    kwargs["testonly"] = True
    _declare_program(cc_test, name, srcs, deps, size = size, linkstatic = linkstatic, **kwargs)

def skipped_under(*sanitizers):
    """Returns a target_compatible_with that skips the target under each of `sanitizers`."""
    skipped = {Label("//bazel:" + name): ["@platforms//os:none"] for name in sanitizers}
    return select(skipped | {"//conditions:default": []})
