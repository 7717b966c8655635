load("//bazel:defs.bzl", "weft_cc_binary", "weft_cc_library")
load("//bazel:script.bzl", "weft_script_test")

# It is a package of its own because it is in the layer above //debug and //net.
weft_cc_library(
    name = "http",
    srcs = [
        "endpoints.cc",
        "html.h",
        "status_page.cc",
        "status_page.h",
        "timeline_picture.cc",
        "timeline_picture.h",
    ],
    hdrs = ["endpoints.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:time",
        "//debug",
        "//net/http",
        "//sync:context",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

weft_cc_binary(
    name = "test_server",
    testonly = True,
    srcs = ["test_server.cc"],
    deps = [
        ":http",
        "//:runtime",
        "@glog",
    ],
)

weft_script_test(
    name = "endpoints_test",
    src = "endpoints_test.py",
    data = [":test_server"],
)

# It also opens the URLs with `go tool pprof`, so it is in a separate stage of .ci/run.
weft_script_test(
    name = "pprof_test",
    src = "endpoints_test.py",
    args = ["PprofTest"],
    data = [":test_server"],
    tags = ["manual"],
)
