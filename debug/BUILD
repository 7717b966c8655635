load("//bazel:defs.bzl", "skipped_under", "weft_cc_binary", "weft_cc_library", "weft_cc_test")
load("//bazel:script.bzl", "weft_script", "weft_script_test")

exports_files(["weft_gdb.py"])

# Linking this library enables crash dumps, deadlock reports and the WEFT_ variables.
weft_cc_library(
    name = "debug",
    srcs = [
        "internal/deadlock.cc",
        "internal/deadlock.h",
        "internal/debug_settings.cc",
        "internal/debug_settings.h",
        "internal/install_observer.cc",
        "internal/sched_trace.cc",
        "internal/sched_trace.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":dump",
        ":labels",
        ":leaks",
        ":profile",
        ":stats",
        ":support",
        ":trace",
        "//base",
        "//base:environment",
        "//scheduler",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
    alwayslink = True,
)

weft_cc_library(
    name = "dump",
    srcs = [
        "dump.cc",
        "internal/backtrace.cc",
        "internal/backtrace.h",
        "internal/best_effort_stop.h",
        "internal/crash_dump.cc",
        "internal/crash_dump.h",
        "internal/dump_printer.cc",
        "internal/dump_printer.h",
        "internal/goroutine_snapshot.cc",
        "internal/goroutine_snapshot.h",
        "internal/parked_dump.cc",
        "internal/parked_dump.h",
        "internal/text_sink.cc",
        "internal/text_sink.h",
    ],
    hdrs = ["dump.h"],
    visibility = ["//testing:__pkg__"],
    deps = [
        ":labels",
        "//base",
        "//base:signal_context",
        "//scheduler",
        "//sync:mutex",
        "//syscall",
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/debugging:symbolize",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/hash",
        "@abseil-cpp//absl/types:span",
    ],
)

weft_cc_library(
    name = "labels",
    srcs = [
        "internal/label_set.cc",
        "internal/label_set.h",
        "labels.cc",
    ],
    hdrs = ["labels.h"],
    deps = [
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
    ],
)

# What the tracer, the profilers and the leak detector share.
weft_cc_library(
    name = "support",
    srcs = [
        "internal/byte_buffer.h",
        "internal/event_listener.cc",
        "internal/event_listener.h",
        "internal/id_map.h",
        "internal/profiling_signal.cc",
        "internal/profiling_signal.h",
        "internal/proto_writer.h",
        "internal/session.cc",
        "internal/session.h",
        "internal/sharded.h",
        "internal/string_table.cc",
        "internal/string_table.h",
        "internal/symbolizer.cc",
        "internal/symbolizer.h",
        "internal/threads.cc",
        "internal/threads.h",
    ],
    deps = [
        ":dump",
        "//base",
        "//base:signal_chain",
        "//base:time",
        "//scheduler",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/hash",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
    ],
)

weft_cc_library(
    name = "profile",
    srcs = [
        "internal/profile/cpu_accounting.cc",
        "internal/profile/cpu_accounting.h",
        "internal/profile/cpu_profiler.cc",
        "internal/profile/cpu_sampler.cc",
        "internal/profile/cpu_sampler.h",
        "internal/profile/goroutine_profile.cc",
        "internal/profile/goroutine_profile.h",
        "internal/profile/interval_profiler.cc",
        "internal/profile/mutex_profiler.cc",
        "internal/profile/pprof_encoder.cc",
        "internal/profile/pprof_encoder.h",
        "internal/profile/profile_exit.h",
        "internal/profile/profiler.h",
        "internal/profile/sample_table.cc",
        "internal/profile/sample_table.h",
        "profile.cc",
    ],
    hdrs = ["profile.h"],
    deps = [
        ":dump",
        ":labels",
        ":support",
        "//base",
        "//base:time",
        "//scheduler",
        "//sync:context",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_library(
    name = "leaks",
    srcs = [
        "internal/leaks/leak_finder.cc",
        "internal/leaks/leak_finder.h",
        "internal/leaks/process_memory.cc",
        "internal/leaks/process_memory.h",
        "internal/leaks/thread_pause.cc",
        "internal/leaks/thread_pause.h",
        "internal/leaks/wait_graph.cc",
        "internal/leaks/wait_graph.h",
        "leaks.cc",
    ],
    hdrs = ["leaks.h"],
    deps = [
        ":dump",
        ":profile",
        ":support",
        "//base",
        "//scheduler",
        "//stack",
        "//sync:chan",
        "//sync:select",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_library(
    name = "stats",
    srcs = [
        "prometheus.cc",
        "stats.cc",
    ],
    hdrs = ["stats.h"],
    deps = [
        ":labels",
        ":profile",
        "//base",
        "//base:time",
        "//scheduler",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

weft_cc_library(
    name = "trace",
    srcs = [
        "internal/trace/json_writer.cc",
        "internal/trace/json_writer.h",
        "internal/trace/latency_monitor.cc",
        "internal/trace/latency_monitor.h",
        "internal/trace/perfetto_writer.cc",
        "internal/trace/perfetto_writer.h",
        "internal/trace/stack_depot.cc",
        "internal/trace/stack_depot.h",
        "internal/trace/trace_converter.cc",
        "internal/trace/trace_converter.h",
        "internal/trace/trace_recorder.cc",
        "internal/trace/trace_recorder.h",
        "internal/trace/trace_session.cc",
        "internal/trace/trace_session.h",
        "internal/trace/trace_writer.h",
        "trace.cc",
    ],
    hdrs = ["trace.h"],
    deps = [
        ":dump",
        ":labels",
        ":support",
        "//base",
        "//base:time",
        "//scheduler",
        "//sync:context",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/hash",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
        "@abseil-cpp//absl/types:span",
    ],
)

weft_cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//scheduler",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
        "@gflags",
    ],
)

weft_script(
    name = "trace_to_svg",
    src = "trace_to_svg.py",
    visibility = ["//visibility:public"],
)

weft_cc_library(
    name = "test_support",
    testonly = True,
    hdrs = ["test_support.h"],
    deps = [
        ":debug",
        "//sync",
        "//testing:fixture",
        "//testing:test_util",
        "@abseil-cpp//absl/strings",
    ],
)

weft_cc_test(
    name = "dump_test",
    srcs = ["dump_test.cc"],
    copts = ["-O2"],  # Optimized frames are the hardest to unwind.
    deps = [":test_support"],
)

weft_cc_test(
    name = "crash_test",
    srcs = ["crash_test.cc"],
    tags = ["no-qemu"],
    deps = [
        ":test_support",
        "@glog",
    ],
)

weft_cc_test(
    name = "stats_test",
    srcs = [
        "flags_test.cc",
        "stats_test.cc",
    ],
    deps = [
        ":flags",
        ":test_support",
        "@gflags",
    ],
)

weft_cc_test(
    name = "profile_test",
    srcs = [
        "flight_recorder_test.cc",
        "internal/containers_test.cc",
        "labels_test.cc",
        "profile_test.cc",
    ],
    tags = ["no-qemu"],
    deps = [":test_support"],
)

weft_cc_test(
    name = "leaks_test",
    srcs = ["leaks_test.cc"],
    copts = ["-O2"],  # Optimized code keeps handles in registers.
    tags = ["no-qemu"],
    # Leak detection is unavailable under a sanitizer.
    target_compatible_with = skipped_under("asan", "tsan"),
    deps = [
        ":test_support",
        "//base:test_util",
    ],
)

# The program that the Python tests below trace, debug and profile.
weft_cc_binary(
    name = "test_scenarios",
    testonly = True,
    srcs = ["test_scenarios.cc"],
    copts = ["-O2"],
    deps = [
        "//:runtime",
        "@glog",
    ],
)

weft_script_test(
    name = "trace_test",
    src = "trace_test.py",
    data = [
        "trace_to_svg.py",
        ":test_scenarios",
    ],
)

# It needs gdb and perf, so it is a separate stage of .ci/run.
weft_script_test(
    name = "gdb_perf_test",
    src = "gdb_perf_test.py",
    data = [
        "weft_gdb.py",
        ":test_scenarios",
    ],
    tags = ["manual"],
)

weft_cc_binary(
    name = "profile_scenarios",
    testonly = True,
    srcs = ["profile_scenarios.cc"],
    copts = ["-O2"],
    deps = [
        "//:runtime",
        "@glog",
    ],
)

# It needs Go, so it is in a separate stage of .ci/run.
weft_script_test(
    name = "pprof_test",
    src = "pprof_test.py",
    data = [":profile_scenarios"],
    tags = ["manual"],
)

weft_cc_binary(
    name = "debug_benchmark",
    srcs = ["debug_benchmark.cc"],
    deps = [
        "//:runtime",
        "@google_benchmark//:benchmark_main",
    ],
)
