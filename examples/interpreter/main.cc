// Runs a program in a subset of Scheme (see eval.h), and prints the value of its last expression.
//
//   interpreter --stats < examples/interpreter/queens.scm

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <iterator>
#include <print>
#include <string>

#include "gflags/gflags.h"
#include "weft/examples/interpreter/eval.h"
#include "weft/weft.h"

DEFINE_uint32(memory_limit_mib, 1024, "memory limit of the collected heap, in MiB");
DEFINE_int32(procs, 0, "number of processors; 0 selects the default");
DEFINE_bool(stats, false, "print the collector's statistics at exit");

namespace {

void PrintStats() {
  const weft::gc::Stats stats = weft::gc::ReadStats();
  std::println(stderr, "{} MiB allocated, {} MiB in use, {} cycles, longest pause {} us",
               stats.allocated_bytes >> 20, stats.span_bytes >> 20, stats.cycles,
               stats.longest_pause / std::chrono::microseconds(1));
}

}  // namespace

int main(int argc, char** argv) {
  gflags::SetUsageMessage("runs a Scheme program\nusage: interpreter [flags] < PROGRAM");
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  if (argc > 1) {
    std::println(stderr, "unexpected argument \"{}\"; give the program on standard input", argv[1]);
    return 2;
  }
  weft::gc::Configure({.memory_limit = std::size_t{FLAGS_memory_limit_mib} << 20});
  const std::string program(std::istreambuf_iterator<char>(std::cin), {});
  int status = EXIT_SUCCESS;
  weft::Run({.procs = FLAGS_procs}, [&] {
    try {
      std::println("{}", weft::scheme::ToString(weft::scheme::Evaluate(program)));
    } catch (const std::exception& error) {
      std::println(stderr, "error: {}", error.what());
      status = EXIT_FAILURE;
    }
  });
  if (FLAGS_stats) PrintStats();
  return status;
}
