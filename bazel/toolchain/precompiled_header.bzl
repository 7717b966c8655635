"""Precompiles the standard headers that nearly every source file includes.

Parsing them takes GCC about 2 seconds for each source file and Clang about 4, which is more than
most files need otherwise.
"""

# List only headers that <chrono> or GoogleTest includes anyway, because a source file that is
# compiled with these cannot show that it lacks an #include of one.
_HEADERS = "algorithm atomic chrono functional iomanip iostream memory sstream string vector".split(" ")

# GCC ignores a precompiled header that tested a macro which has since been defined.
HEADER_SOURCE = "#ifndef WEFT_NO_PRECOMPILED_HEADER\n%s#endif\n" % "".join(
    ["#include <%s>\n" % header for header in _HEADERS],
)

def precompile_header(ctx, compiler, compiler_path, flags, inputs = []):
    """Declares the action that precompiles HEADER_SOURCE.

    Args:
      ctx: the rule's context.
      compiler: "clang" or "gcc".
      compiler_path: the compiler's absolute path.
      flags: the flags of the compilations that will use the header. If they differ, Clang reports
        an error and GCC parses the headers instead.
      inputs: files that identify the compiler's version.

    Returns:
      A struct of the `files` and the `flags` that a compilation needs to use the header.
    """
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(header, HEADER_SOURCE)
    if compiler == "clang":
        output = ctx.actions.declare_file(ctx.label.name + ".pch")
        result = struct(files = [output], flags = ["-include-pch", output.path])

        # Clang reads standard input, because it would record the header's path in the sandbox.
        source_args = ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", "-"]
    else:
        output = ctx.actions.declare_file(ctx.label.name + ".h.gch")
        result = struct(files = [header, output], flags = ["-include", header.path])
        source_args = [header.path]

    ctx.actions.run_shell(
        command = 'header=$1; shift; "$@" <"$header"',
        arguments = [header.path, compiler_path] + flags + ["-o", output.path, "-x", "c++-header"] + source_args,
        inputs = inputs + [header],
        outputs = [output],
        mnemonic = "PrecompileHeader",
        progress_message = "Precompiling the standard headers",
        use_default_shell_env = True,
    )
    return result
