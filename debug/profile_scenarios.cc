// The program that pprof_test.py profiles. It writes its profile to PATH.
//
// Usage: profile_scenarios SCENARIO PATH [LABEL]

#include <poll.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "glog/logging.h"
#include "weft/weft.h"

using namespace std::chrono_literals;

// These have C linkage and make no tail calls, so profiles show their frames under these names.
extern "C" {

// Preemption does not move a goroutine to another thread, so it can use its thread's clock.
[[gnu::noinline]] void ComputeFor(weft::Duration cpu_time) {
  const weft::Nanos end = weft::ReadClock(CLOCK_THREAD_CPUTIME_ID) + cpu_time.count();
  while (weft::ReadClock(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
  }
}

[[gnu::noinline]] void ThrowRepeatedly(weft::Duration cpu_time) {
  const weft::Nanos end = weft::ReadClock(CLOCK_THREAD_CPUTIME_ID) + cpu_time.count();
  while (weft::ReadClock(CLOCK_THREAD_CPUTIME_ID) < end) {
    try {
      throw std::runtime_error("thrown");
    } catch (const std::runtime_error&) {
    }
  }
}

[[gnu::noinline]] void HoldLockLong(weft::Mutex& mutex, weft::WaitGroup& locked) {
  const std::lock_guard lock(mutex);
  locked.Done();
  weft::Sleep(200ms);
}

[[gnu::noinline]] void HoldLockBriefly(weft::Mutex& mutex) {
  const std::lock_guard lock(mutex);
  weft::Yield();
}

[[gnu::noinline]] void HoldWriteLock(weft::RWMutex& mutex, weft::WaitGroup& locked) {
  const std::lock_guard lock(mutex);
  locked.Done();
  weft::Sleep(200ms);
}

[[gnu::noinline]] void HoldReadLock(weft::RWMutex& mutex) {
  const std::shared_lock lock(mutex);
  weft::Yield();
}

[[gnu::noinline]] void SendUnreadResult(const weft::Chan<int>& results) {
  results.Send(1);
  LOG(FATAL) << "nothing receives from the channel";
}

[[gnu::noinline]] void WaitForWork(const weft::Chan<int>& work) { CHECK(!work.Recv()); }

[[gnu::noinline]] void BlockInKernel() { CHECK_EQ(poll(nullptr, 0, 300), 0); }

}  // extern "C"

namespace {

// Each label's work is done by a child, which inherits the label.
void ComputeWithLabels(std::string_view light_label) {
  weft::WaitGroup group;
  {
    const weft::ScopedLabels labels("request", "heavy");
    group.Go([] { ComputeFor(2700ms); });
  }
  group.Wait();
  const weft::ScopedLabels labels("request", light_label);
  group.Go([] { ComputeFor(300ms); });
}

void ContendForLocks() {
  weft::Mutex mutex;
  weft::RWMutex rw_mutex;
  weft::WaitGroup locked;
  weft::WaitGroup group;
  locked.Add(2);
  {
    const weft::ScopedLabels labels("role", "holder");
    group.Go([&] { HoldLockLong(mutex, locked); });
    group.Go([&] { HoldWriteLock(rw_mutex, locked); });
  }
  locked.Wait();
  const weft::ScopedLabels labels("role", "waiter");
  for (int i = 0; i < 20; ++i) group.Go([&] { HoldLockBriefly(mutex); });
  for (int i = 0; i < 5; ++i) group.Go([&] { HoldReadLock(rw_mutex); });
}

// Each label spends at least 300 ms in one state. "idle" waits from before the profile until after.
void SpendTimeInEachState(std::string_view path) {
  const weft::Chan<int> work;
  weft::WaitGroup idle_group;
  {
    const weft::ScopedLabels labels("request", "idle");
    idle_group.Go([&] { WaitForWork(work); });
  }
  while (weft::ReadStats().goroutines.waiting == 0) weft::Yield();
  CHECK(weft::StartProfile(weft::ProfileKind::kWallClock, path).ok());
  {
    const weft::ScopedLabels labels("request", "kernel");
    BlockInKernel();
  }
  {
    weft::WaitGroup group;
    const weft::NoPreempt no_preemption;
    {
      const weft::ScopedLabels labels("request", "delayed");
      group.Go([] {});
    }
    const weft::ScopedLabels labels("request", "compute");
    ComputeFor(300ms);
  }
  CHECK(weft::StopProfile(weft::ProfileKind::kWallClock).ok());
  work.Close();
}

// Plants 10 leaks among 30 goroutines that wait for work, and writes the result of `get_profile`.
void WriteGoroutines(const std::string& path, std::string (*get_profile)()) {
  const weft::Chan<int> work;
  weft::WaitGroup group;
  for (int i = 0; i < 30; ++i) group.Go([&] { WaitForWork(work); });
  const weft::ScopedLabels labels("request", "timed out");
  for (int i = 0; i < 10; ++i) {
    weft::Async([] {
      const weft::Chan<int> results;
      weft::Go([results] { SendUnreadResult(results); });
    }).Get();
  }
  while (weft::ReadStats().goroutines.waiting < 40) weft::Yield();
  std::ofstream(path) << get_profile();
  work.Close();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& scenario = arguments.at(0);
  const std::string& path = arguments.at(1);
  weft::Main({.procs = scenario == "wallclock" ? 1 : 2}, [&] {
    // The first two rely on WEFT_CPU_PROFILE, and the next two on the exit to write the file.
    if (scenario == "labels") {
      ComputeWithLabels(arguments.at(2));
    } else if (scenario == "threads") {
      const std::jthread thread([] {
        const weft::ScopedLabels labels("request", "thread");
        ComputeFor(1s);
      });
      const weft::ScopedLabels labels("request", "exceptions");
      ThrowRepeatedly(500ms);
    } else if (scenario == "mutex" || scenario == "block") {
      using enum weft::ProfileKind;
      CHECK(weft::StartProfile(scenario == "mutex" ? kMutex : kBlock, path).ok());
      ContendForLocks();
    } else if (scenario == "wallclock") {
      SpendTimeInEachState(path);
    } else if (scenario == "goroutine") {
      WriteGoroutines(path, &weft::GetGoroutineProfile);
    } else {
      CHECK_EQ(scenario, "leak");
      WriteGoroutines(path, [] { return weft::GetLeakProfile().value(); });
    }
  });
}
