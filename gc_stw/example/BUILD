load("//bazel:defs.bzl", "weft_cc_test")

# The example is a test so that CI runs it. `bazel run` shows its output.
weft_cc_test(
    name = "toy_vm",
    srcs = ["toy_vm.cc"],
    main = False,
    deps = [
        "//base",
        "//gc_stw",
    ],
)
