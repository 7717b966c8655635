// weft's program for the comparison with Go. It runs one workload and prints "NAME VALUE UNIT".

#include <cstdio>
#include <print>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "gflags/gflags.h"
#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

DEFINE_string(workload, "", "workload to run");
DEFINE_bool(list, false, "print the workloads' names");
DEFINE_int32(procs, 0, "number of Ps; 0 selects the default");
DEFINE_int32(max_threads, weft::Options().max_threads, "the value of Options::max_threads");
DEFINE_int64(n, 0, "workload size; 0 selects the workload's default");

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);

  const auto& workloads = weft::bench::GetWorkloads();
  if (FLAGS_list) {
    for (const auto& [name, workload] : workloads) std::println("{}", name);
    return 0;
  }
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(FLAGS_workload));
  const auto found = workloads.find(name);
  if (found == workloads.end()) {
    const std::string names = absl::StrJoin(
        workloads, ", ", [](std::string* out, const auto& entry) { out->append(entry.first); });
    std::println(stderr, "unknown workload \"{}\"; use one of: {}", name, names);
    return 2;
  }
  if (FLAGS_n < 0) {
    std::println(stderr, "--n is {}; it must not be negative", FLAGS_n);
    return 2;
  }
  const weft::bench::Workload& workload = found->second;
  weft::Main({.procs = FLAGS_procs, .max_threads = FLAGS_max_threads}, [&] {
    const double value = workload.run(FLAGS_n == 0 ? workload.default_size : FLAGS_n);
    std::println("{} {:.2f} {}", name, value, workload.unit);
  });
}
