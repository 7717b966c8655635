load("//bazel:defs.bzl", "weft_cc_library", "weft_cc_test")
load(":defs.bzl", "weft_queue_policy")

weft_cc_library(
    name = "policy",
    hdrs = [
        "fifo.h",
        "global_queue.h",
        "plain_go.h",
        "priority.h",
        "queue_policy.h",
        "work_stealing.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

POLICIES = {
    "global_queue": "weft::GlobalQueuePolicy",
    "plain_go": "weft::PlainGoPolicy",
    "priority": "weft::PriorityPolicy",
    "work_stealing": "weft::WorkStealingPolicy",
}

[
    weft_queue_policy(
        name = "use_" + policy,
        header = "weft/scheduler/policy/%s.h" % policy,
        type = type,
        visibility = ["//visibility:public"],
        deps = [":policy"],
    )
    for policy, type in POLICIES.items()
]

# Checks the policy that --//:queue_policy selects.
weft_cc_library(
    name = "conformance",
    testonly = True,
    srcs = ["conformance.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//:queue_policy",
        "//base",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

[
    weft_cc_test(
        name = policy + "_test",
        srcs = ["conformance.cc"] + (["priority_test.cc"] if policy == "priority" else []),
        deps = [
            ":use_" + policy,
            "//base",
        ],
    )
    for policy in POLICIES
]
