"""A toolchain configuration for a GCC or Clang that is installed on the host.

The flags follow those of the toolchain that rules_cc detects, so that weft's tests build the same
code as its users do. Bazel's built-in features supply the include, archive and link arguments.

The feature `precompiled_header`, which is off by default, only makes compilations faster.
"""

load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load(":precompiled_header.bzl", "precompile_header")

_COMPILE_ACTIONS = ["assemble", "c-compile", "c++-compile", "linkstamp-compile", "preprocess-assemble"]
_LINK_ACTIONS = ["c++-link-executable", "c++-link-dynamic-library", "c++-link-nodeps-dynamic-library"]

_COMMON_FLAGS = ["-U_FORTIFY_SOURCE", "-fstack-protector", "-Wall", "-fno-omit-frame-pointer"]
_COMPILER_FLAGS = {
    "clang": ["-Wthread-safety", "-Wself-assign"],
    "gcc": ["-Wunused-but-set-parameter", "-Wno-free-nonheap-object", "-fno-canonical-system-headers"],
}
_MODE_FLAGS = {
    "dbg": ["-g"],
    "fastbuild": [],
    "opt": ["-g0", "-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
}
_LINK_FLAGS = ["-Wl,-no-as-needed", "-Wl,-z,relro,-z,now"]
_SYSTEM_LIBRARIES = ["-Wl,--push-state,-as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"]

def _make_feature(name, actions, enabled = True, **flag_group_args):
    flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(**flag_group_args)])]
    return feature(name = name, enabled = enabled, flag_sets = flag_sets)

def _make_precompiled_header(ctx, compile_flags, use_pic):
    """Returns the files of the precompiled header, and the feature that uses it."""

    # Some targets have -pthread in their copts, and the header must match them and the others.
    flags = compile_flags + ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ["-pthread"]
    header = precompile_header(
        ctx,
        compiler = ctx.attr.compiler,
        compiler_path = ctx.attr.tool_paths["gcc"],
        flags = flags + (["-fPIC"] if use_pic else []),
        inputs = [ctx.file.compiler_version],
    )
    return header.files, _make_feature(
        "precompiled_header",
        ["c++-compile"],
        enabled = False,
        flags = header.flags + ["-pthread"],
        **{"expand_if_available" if use_pic else "expand_if_not_available": "pic"}
    )

def _cc_toolchain_config_impl(ctx):
    mode = ctx.var["COMPILATION_MODE"]
    compile_flags = ctx.attr.target_flags + _COMMON_FLAGS + _COMPILER_FLAGS[ctx.attr.compiler] + _MODE_FLAGS[mode]
    link_flags = ctx.attr.target_flags + _LINK_FLAGS
    if ctx.attr.linker:
        link_flags.append("-fuse-ld=" + ctx.attr.linker)
    if mode == "opt":
        link_flags.append("-Wl,--gc-sections")

    # Bazel compiles programs with -fPIC in every mode but opt.
    header_files, header_feature = _make_precompiled_header(ctx, compile_flags, use_pic = mode != "opt")

    config = cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = ctx.attr.compiler + "-" + ctx.attr.cpu,
        target_system_name = ctx.attr.cpu + "-linux-gnu",
        target_cpu = ctx.attr.cpu,
        target_libc = "glibc",
        compiler = ctx.attr.compiler,
        tool_paths = [tool_path(name = name, path = path) for name, path in ctx.attr.tool_paths.items()],
        cxx_builtin_include_directories = ctx.attr.system_include_directories,
        features = [
            feature(name = "supports_pic", enabled = True),
            feature(name = "supports_dynamic_linker", enabled = True),
            feature(name = "supports_start_end_lib", enabled = bool(ctx.attr.linker)),
            _make_feature("default_compile_flags", _COMPILE_ACTIONS, flags = compile_flags),
            _make_feature("default_link_flags", _LINK_ACTIONS, flags = link_flags),
            # The built-in feature of this name precedes the defaults, so that a --linkopt such as
            # -fuse-ld could not override them.
            _make_feature(
                "user_link_flags",
                _LINK_ACTIONS,
                flags = ["%{user_link_flags}"],
                iterate_over = "user_link_flags",
                expand_if_available = "user_link_flags",
            ),
            _make_feature("system_libraries", _LINK_ACTIONS, flags = _SYSTEM_LIBRARIES),
            # A library with the first feature exports its include directories in the variable that
            # the second one expands for its dependents.
            feature(name = "external_include_paths"),
            _make_feature(
                "external_include_flags",
                _COMPILE_ACTIONS,
                flags = ["-isystem", "%{external_include_paths}"],
                iterate_over = "external_include_paths",
                expand_if_available = "external_include_paths",
            ),
            header_feature,
        ],
    )
    return [config, DefaultInfo(files = depset([ctx.file.compiler_version] + header_files))]

cc_toolchain_config = rule(
    implementation = _cc_toolchain_config_impl,
    doc = "Serves as a cc_toolchain's `toolchain_config` and as its `compiler_files`.",
    attrs = {
        "compiler": attr.string(mandatory = True, values = _COMPILER_FLAGS.keys()),
        "compiler_version": attr.label(allow_single_file = True, doc = "Changes when the compiler does."),
        "cpu": attr.string(mandatory = True),
        "linker": attr.string(doc = "A value of -fuse-ld whose linker supports --start-lib, or empty."),
        "system_include_directories": attr.string_list(doc = "Bazel does not track changes to headers in these."),
        "target_flags": attr.string_list(doc = "Flags for both compiling and linking."),
        "tool_paths": attr.string_dict(mandatory = True, doc = "Absolute paths, by Bazel's tool name."),
    },
    fragments = ["cpp"],
)
