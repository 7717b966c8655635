"""Executable scripts as targets, without the shell and Python rule sets."""

def _script_impl(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.file.src, is_executable = True)
    runfiles = ctx.runfiles(files = ctx.files.data)
    runfiles = runfiles.merge_all([target[DefaultInfo].default_runfiles for target in ctx.attr.data])
    return [DefaultInfo(executable = executable, runfiles = runfiles)]

_ATTRS = {
    "data": attr.label_list(allow_files = True, doc = "Found by their paths in the repository."),
    "src": attr.label(allow_single_file = True, mandatory = True, doc = "Has a #! line."),
}

weft_script = rule(implementation = _script_impl, attrs = _ATTRS, executable = True)

_script_test = rule(implementation = _script_impl, attrs = _ATTRS, test = True)

def weft_script_test(name, size = "small", tags = [], **kwargs):
    """Runs the script `src` as a test, with `data` and `args` as in any test rule."""
    _script_test(name = name, size = size, tags = tags + ["no-qemu"], **kwargs)
