"""Runs clang-tidy as Bazel actions, which are cached by content as compilations are.

tools/lint passes --define=clang_tidy=PATH, --define=clang=PATH for the Clang of the same version,
and --define=clang_checksum=TEXT, which identifies that version and its standard library.
"""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//bazel:library_header.bzl", "LIBRARY_ATTRS", "list_include_directories", "precompile_library_header")
load("//bazel:unity.bzl", "UnitySourceInfo")

# Findings (status 1) are a result, to be cached; any other failure fails the action.
_COMMAND = 'report=$1; shift; "$@" >"$report" 2>/dev/null || [[ $? == 1 && -s $report ]]'

_FLAGS = ["-std=c++23", "-Wall", "-Wextra", "-Wthread-safety"]

_PrecompiledHeaderInfo = provider(doc = "The result of precompile_library_header.", fields = ["files", "flags"])

def _clang_tidy_header_impl(ctx):
    checksum = ctx.actions.declare_file(ctx.label.name + ".checksum")
    ctx.actions.write(checksum, ctx.var.get("clang_checksum", ""))
    header = precompile_library_header(ctx, "clang", ctx.var.get("clang", "clang-22"), _FLAGS, [checksum])
    return [_PrecompiledHeaderInfo(files = header.files, flags = header.flags)]

clang_tidy_header = rule(
    implementation = _clang_tidy_header_impl,
    doc = "The headers that most files include, precompiled for the aspect.",
    attrs = LIBRARY_ATTRS,
)

def _make_compiler_args(ctx, contexts, header):
    args = ctx.actions.args()
    args.add_all(["--"] + _FLAGS)
    if not ctx.rule.attr.copts:
        args.add_all(header.flags)
    args.add_all(ctx.rule.attr.local_defines, format_each = "-D%s")
    args.add_all([ctx.expand_make_variables("copts", copt, {}) for copt in ctx.rule.attr.copts])

    # clang-tidy skips system headers, so each header is checked only with its own library.
    own_directory = "/".join([part for part in [ctx.bin_dir.path, ctx.label.package, "_virtual_includes", ctx.label.name] if part])
    for context in contexts:
        args.add_all(context.defines, format_each = "-D%s")
        for directory in list_include_directories(context):
            args.add("-I" if directory in (".", own_directory) else "-isystem", directory)
    return args

def _group_sources(target, ctx):
    """Returns (main file, other files) for each translation unit. The first has the target's headers."""
    groups = []
    for source in ctx.rule.attr.srcs:
        files = source[UnitySourceInfo].sources if UnitySourceInfo in source else source.files.to_list()
        groups.append([file for file in files if file.is_source and file.extension == "cc"])
    groups = [files for files in groups if files]

    headers = [file for file in target[CcInfo].compilation_context.direct_public_headers if "/_virtual_includes/" in file.path]
    if headers and not groups:
        groups = [[ctx.actions.declare_file("_tidy/%s/empty.cc" % ctx.label.name)]]
        ctx.actions.write(groups[0][0], "")
    return [(files[-1], (headers if index == 0 else []) + files[:-1]) for index, files in enumerate(groups)]

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    implementation_deps = getattr(ctx.rule.attr, "implementation_deps", [])
    contexts = [dep[CcInfo].compilation_context for dep in [target] + implementation_deps]
    header = ctx.attr._header[_PrecompiledHeaderInfo]
    compiler_args = _make_compiler_args(ctx, contexts, header)

    # The other sources of a unity build are checked as headers of one main file.
    reports = []
    for main, others in _group_sources(target, ctx):
        report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (ctx.label.name, main.path))
        include_args = ctx.actions.args().add_all(others, before_each = "-include")
        ctx.actions.run_shell(
            command = _COMMAND,
            arguments = [report.path, ctx.var["clang_tidy"], "--quiet", main.path, compiler_args, include_args],
            inputs = depset([main, ctx.file._config] + others + header.files, transitive = [c.headers for c in contexts]),
            outputs = [report],
            mnemonic = "ClangTidy",
            progress_message = "Running clang-tidy on %{label}",
            use_default_shell_env = True,
        )
        reports.append(report)
    return [OutputGroupInfo(clang_tidy = reports)]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_header": attr.label(default = "//tools:clang_tidy_header"),
    },
)
