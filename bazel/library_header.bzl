"""Precompiles the headers of Abseil and GoogleTest that most of weft's files include.

The toolchain's own precompiled header cannot have them, since that toolchain builds those
libraries. They take as long to parse as the rest of a typical file takes to compile.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//bazel/toolchain:precompiled_header.bzl", "precompile_header")

_TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

_HEADERS = [
    "absl/cleanup/cleanup.h",
    "absl/functional/function_ref.h",
    "absl/status/statusor.h",
    "absl/time/time.h",
    "gtest/gtest.h",
]

# The attribute that precompile_library_header reads.
LIBRARY_ATTRS = {
    "_libraries": attr.label_list(default = [
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/time",
        "@googletest//:gtest",
    ]),
}

def list_include_directories(context):
    """Returns the include path of a compilation context."""
    groups = [context.quote_includes, context.includes, context.system_includes, context.external_includes]
    return [directory for group in groups for directory in group.to_list()]

def precompile_library_header(ctx, compiler, compiler_path, flags, inputs):
    """Like precompile_header, with the libraries' headers as well as the standard ones.

    Args:
      ctx: the context of a rule that has LIBRARY_ATTRS.
      compiler: see precompile_header.
      compiler_path: see precompile_header.
      flags: see precompile_header.
      inputs: see precompile_header.

    Returns:
      A struct of the `files` and the `flags` that a compilation needs to use the header.
    """
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [library[CcInfo].compilation_context for library in ctx.attr._libraries],
    )
    inputs = inputs + context.headers.to_list()
    flags = flags + ["-isystem" + directory for directory in list_include_directories(context)]
    flags += ["-include" + name for name in _HEADERS]
    if compiler == "gcc":
        return precompile_header(ctx, compiler, compiler_path, flags, inputs)

    # Clang records absolute paths and opens them again, and each action has its own sandbox.
    header = precompile_header(ctx, compiler, compiler_path, flags + ["-working-directory=/proc/self/cwd"], inputs)
    return struct(files = header.files + inputs, flags = header.flags)

def _precompile_if_enabled(ctx):
    toolchain = ctx.toolchains[_TOOLCHAIN_TYPE].cc
    requested = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    use_pic = ctx.var["COMPILATION_MODE"] != "opt"

    # With -c opt a library is compiled both with and without -fPIC. GCC ignores a header that does
    # not match, but Clang fails.
    if (not cc_common.is_enabled(feature_configuration = requested, feature_name = "precompiled_header") or
        (toolchain.compiler == "clang" and not use_pic)):
        return struct(files = [], flags = [])

    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, unsupported_features = ["precompiled_header"])
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts,
        use_pic = use_pic,
    )
    flags = cc_common.get_memory_inefficient_command_line(feature_configuration = features, action_name = "c++-compile", variables = variables)
    compiler_path = cc_common.get_tool_for_action(feature_configuration = features, action_name = "c++-compile")
    header = precompile_library_header(ctx, toolchain.compiler, compiler_path, flags, toolchain.all_files.to_list())

    # The header has libc's <errno.h>, and would hide that of //syscall:errno, which optimized code needs.
    is_optimized = any([flag.startswith("-O") for flag in flags])
    return struct(files = header.files, flags = header.flags + (["-include", "errno.h"] if is_optimized else []))

def _library_header_impl(ctx):
    header = _precompile_if_enabled(ctx)
    return [
        DefaultInfo(files = depset(header.files)),
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset(header.files))),
        platform_common.TemplateVariableInfo({"LIBRARY_HEADER_FLAGS": " ".join(header.flags)}),
    ]

library_header = rule(
    implementation = _library_header_impl,
    doc = "The header's files, and its flags as $(LIBRARY_HEADER_FLAGS). Both are empty without the feature `precompiled_header`.",
    attrs = LIBRARY_ATTRS,
    fragments = ["cpp"],
    toolchains = [_TOOLCHAIN_TYPE],
)
