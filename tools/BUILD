load("//bazel:script.bzl", "weft_script")
load(":clang_tidy.bzl", "clang_tidy_header")

clang_tidy_header(name = "clang_tidy_header")

weft_script(
    name = "release",
    src = "release.sh",
)
