load(":library_header.bzl", "library_header")
load(":script.bzl", "weft_script_test")

exports_files(["extract_snippets.py"])

library_header(
    name = "library_header",
    visibility = ["//:__subpackages__"],
)

# For select(): a build under --config=asan or --config=tsan.
[
    config_setting(
        name = sanitizer,
        define_values = {"weft_sanitizer": sanitizer},
        visibility = ["//:__subpackages__"],
    )
    for sanitizer in [
        "asan",
        "tsan",
    ]
]

config_setting(
    name = "no_unity",
    define_values = {"weft_unity": "false"},
    visibility = ["//:__subpackages__"],
)

weft_script_test(
    name = "bazelw_test",
    src = "bazelw_test.py",
    data = [
        "setup.sh",
        "//:MODULE.bazel",
        "//:bazelw",
        "//bazel/third_party:build_files",
        "//bazel/toolchain:bzl_files",
    ],
)

weft_script_test(
    name = "extract_snippets_test",
    src = "extract_snippets_test.py",
    args = ["$(CC)"],
    data = ["extract_snippets.py"],
    toolchains = ["@rules_cc//cc:current_cc_toolchain"],
)
