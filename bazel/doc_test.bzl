"""Compiles the C++ in Markdown files. See "C++ in the docs" in CONTRIBUTING.md."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":defs.bzl", "weft_cc_library", "weft_cc_test")

def _list_weft_headers(deps):
    """Returns the include paths of the headers that `deps` themselves export."""
    paths = [
        header.path.partition("/_virtual_includes/")[2].partition("/")[2]
        for dep in deps
        for header in dep[CcInfo].compilation_context.direct_public_headers
    ]
    return [path for path in paths if path.startswith("weft/")]

def _doc_sources_impl(ctx):
    args = ctx.actions.args()
    args.add_all("--docs", ctx.files.docs)
    args.add_all("--headers", _list_weft_headers(ctx.attr.deps))
    args.add("--fragments", ctx.outputs.fragments)
    args.add_all("--programs", ctx.outputs.programs)
    ctx.actions.run(
        executable = ctx.file._extractor,
        arguments = [args],
        inputs = ctx.files.docs,
        outputs = [ctx.outputs.fragments] + ctx.outputs.programs,
        mnemonic = "ExtractSnippets",
        use_default_shell_env = True,
    )

_doc_sources = rule(
    implementation = _doc_sources_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "docs": attr.label_list(allow_files = [".md"]),
        "fragments": attr.output(),
        "programs": attr.output_list(),
        "_extractor": attr.label(default = ":extract_snippets.py", allow_single_file = True),
    },
)

def weft_doc_test(name, docs, deps, programs = 0, **kwargs):
    """Compiles every ```cpp block of `docs`, and links and runs those that define main().

    Args:
      name: a test suite over the generated tests.
      docs: Markdown files.
      deps: libraries. Fragments get the weft headers of these without an #include.
      programs: how many blocks define main(). Bazel must know before it reads the files; the
        build prints the correct number when this one is wrong.
      **kwargs: passed to each generated test.
    """
    program_names = ["%s_program_%d" % (name, i + 1) for i in range(programs)]
    _doc_sources(
        name = name + "_sources",
        testonly = True,
        docs = docs,
        deps = deps,
        fragments = name + "_fragments.cc",
        programs = [program + ".cc" for program in program_names],
    )

    # Built but not linked, so a fragment may call functions that it only declares.
    weft_cc_library(
        name = name + "_fragments",
        testonly = True,
        srcs = [name + "_fragments.cc"],
        deps = deps,
    )
    weft_cc_test(name = name + "_compiles", data = [name + "_fragments"], **kwargs)
    for program in program_names:
        weft_cc_test(name = program, srcs = [program + ".cc"], main = False, deps = deps, **kwargs)
    native.test_suite(name = name, tests = [name + "_compiles"] + program_names)
