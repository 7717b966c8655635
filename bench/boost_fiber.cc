// The workloads that Boost.Fiber can express, for bench/compare's optional column.

#include <malloc.h>

#include <boost/fiber/tasks.hpp>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <print>
#include <string>
#include <thread>
#include <vector>

#include "gflags/gflags.h"
#include "glog/logging.h"

DEFINE_string(workload, "", "workload to run");
DEFINE_int32(procs, 1, "number of threads");

namespace {

namespace fibers = boost::fibers;
using std::int64_t;

template <class F>
void RunInParallel(int count, F body) {
  std::vector<fibers::fiber> tasks;
  for (int i = 0; i < count; ++i) tasks.emplace_back([=] { body(i); });
  for (fibers::fiber& task : tasks) task.join();
}

// A fiber allocates its stack when it is created, so fibers are created in batches of 100.
void RunSpawn(int64_t n) {
  std::vector<char> flags(n);
  for (int64_t first = 0; first < n; first += 100) {
    RunInParallel(100, [&](int i) { flags[first + i] = 1; });
  }
}

void RunYield(int64_t n) {
  RunInParallel(100, [n](int) {
    for (int64_t i = 0; i < n / 100; ++i) boost::this_fiber::yield();
  });
}

void RunPingPong(int64_t n) {
  fibers::unbuffered_channel<int64_t> ping;
  fibers::unbuffered_channel<int64_t> pong;
  fibers::fiber echo([&] {
    for (const int64_t value : ping) pong.push(value + 1);
  });
  int64_t value = 0;
  for (int64_t i = 0; i < n; ++i) {
    ping.push(value);
    value = pong.value_pop();
  }
  ping.close();
  echo.join();
  CHECK_EQ(value, n);
}

void RunMpmc(int64_t n) {
  fibers::buffered_channel<int64_t> messages(128);
  RunInParallel(8, [&](int index) {
    for (int64_t i = 0; i < n / 4; ++i) {
      if (index % 2 == 0) {
        messages.push(1);
      } else {
        CHECK_EQ(messages.value_pop(), 1);
      }
    }
  });
}

void RunMutex(int64_t n) {
  fibers::mutex mutex;
  int64_t counter = 0;
  RunInParallel(100, [&](int) {
    for (int64_t i = 0; i < n / 100; ++i) {
      const std::lock_guard lock(mutex);
      ++counter;
    }
  });
  CHECK_EQ(counter, n);
}

void JoinThreadPool() {
  fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(FLAGS_procs);
}

}  // namespace

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const std::map<std::string, std::pair<void (*)(int64_t), int64_t>> workloads = {
      {"spawn", {RunSpawn, 1'000'000}},     {"yield", {RunYield, 4'000'000}},
      {"pingpong", {RunPingPong, 500'000}}, {"mpmc", {RunMpmc, 4'000'000}},
      {"mutex", {RunMutex, 4'000'000}},
  };
  if (!workloads.contains(FLAGS_workload)) {
    std::println(stderr, "workload \"{}\" has no Boost.Fiber equivalent", FLAGS_workload);
    return 2;
  }
  // Without these, malloc would return the stacks to the kernel and then fault them in again.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  for (int i = 1; i < FLAGS_procs; ++i) {
    std::thread([] {
      JoinThreadPool();
      boost::this_fiber::sleep_for(std::chrono::hours(1));
    }).detach();
  }
  if (FLAGS_procs > 1) JoinThreadPool();

  const auto [run, n] = workloads.at(FLAGS_workload);
  const auto start = std::chrono::steady_clock::now();
  run(n);
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  std::println("{} {:.2f} ns", FLAGS_workload, elapsed.count() / static_cast<double>(n));
  std::fflush(stdout);
  std::_Exit(0);  // The pool's threads never exit.
}
