load("//bazel:doc_test.bzl", "weft_doc_test")

exports_files(
    ["deployment.md"],
    visibility = ["//tests/deployment:__pkg__"],
)

weft_doc_test(
    name = "sync_test",
    docs = [
        "parallelism.md",
        "sync.md",
    ],
    programs = 1,
    deps = ["//:runtime"],
)

weft_doc_test(
    name = "channels_test",
    docs = ["channels.md"],
    programs = 1,
    deps = ["//:runtime"],
)

weft_doc_test(
    name = "goroutines_test",
    docs = [
        "goroutines.md",
        "ordinary-cpp.md",
        "scheduling.md",
    ],
    programs = 2,
    deps = ["//:runtime"],
)

weft_doc_test(
    name = "stacks_test",
    docs = ["stacks.md"],
    programs = 1,
    deps = ["//:runtime"],
)

weft_doc_test(
    name = "networking_test",
    docs = ["networking.md"],
    programs = 1,
    deps = [
        "//:runtime",
        "//net",
    ],
)

weft_doc_test(
    name = "http_test",
    docs = ["http.md"],
    programs = 1,
    deps = [
        "//:runtime",
        "//net",
        "//net/http",
        "//net/tls",
    ],
)

weft_doc_test(
    name = "libraries_test",
    docs = [
        "libraries.md",
        "processes.md",
    ],
    programs = 1,
    deps = [
        "//:runtime",
        "//net",
        "//process",
    ],
)

weft_doc_test(
    name = "tutorial_test",
    docs = ["tutorial.md"],
    programs = 2,
    deps = [
        "//:runtime",
        "//net",
    ],
)

weft_doc_test(
    name = "debugging_test",
    docs = [
        "debugging.md",
        "profiling.md",
    ],
    programs = 1,
    deps = [
        "//:runtime",
        "//debug:flags",
        "//debug/http",
        "//net/http",
        "@gflags",
        "@glog",
    ],
)

weft_doc_test(
    name = "gc_test",
    docs = ["gc.md"],
    programs = 1,
    deps = [
        "//:runtime",
        "//gc",
    ],
)

weft_doc_test(
    name = "testing_test",
    docs = ["testing.md"],
    deps = [
        "//:runtime",
        "//testing",
    ],
)

weft_doc_test(
    name = "linking_test",
    docs = ["deployment.md"],
    deps = ["//:runtime"],
)

weft_doc_test(
    name = "modules_test",
    docs = ["modules.md"],
    deps = ["//scheduler/policy"],
)
