"""Unity builds: the C++ sources of one library are compiled as a single file.

Most of the time to compile one of weft's files goes to the headers that it shares with the others.
"""

UnitySourceInfo = provider(doc = "The files that a unity source joins.", fields = ["sources"])

def _unity_source_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".cc")

    # The #line directives keep the original locations in diagnostics and debug information.
    ctx.actions.run_shell(
        command = """output=$1; shift; awk 'FNR == 1 { print "#line 1 \\"" FILENAME "\\"" } 1' "$@" >"$output" """,
        arguments = [output.path] + [source.path for source in ctx.files.sources],
        inputs = ctx.files.sources,
        outputs = [output],
        mnemonic = "UnitySource",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output])), UnitySourceInfo(sources = ctx.files.sources)]

unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {"sources": attr.label_list(allow_files = [".cc"])},
)

def select_unity_sources(name, srcs, testonly):
    """Returns the `srcs` of the target `name`: joined, except under --define=weft_unity=false.

    Args:
      name: the name of a library or a program.
      srcs: its sources. A select() is returned unchanged, since a macro cannot inspect it.
      testonly: its `testonly` attribute.

    Returns:
      A value for the `srcs` attribute.
    """
    sources = [src for src in srcs if str(src).endswith(".cc")] if type(srcs) == "list" else []
    if len(sources) < 2:
        return srcs
    unity_source(
        name = name + "_unity",
        testonly = testonly,
        sources = sources,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    return select({
        Label("//bazel:no_unity"): srcs,
        "//conditions:default": [name + "_unity"] + [src for src in srcs if src not in sources],
    })
