// The program whose core files tools_test.py examines. It parks COUNT goroutines below
// WaitForRelease, and then runs ACTION:
//
//   abort   calls abort
//   wait    prints a line, and waits for standard input to close
//   settle  the same, once the runtime has excluded their unused stack pages from core files
//   deepen  settles, has each goroutine wait again below 64 KiB of frames, and calls abort
//
// Usage: parked_goroutines COUNT ACTION

#include <sys/prctl.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <print>
#include <string>
#include <string_view>

#include "weft/scheduler/extension/inspect.h"
#include "weft/weft.h"

// It has C linkage and makes no tail call, so gdb shows its frame under this name.
extern "C" [[gnu::noinline]] void WaitForRelease(weft::WaitGroup& started,
                                                 const weft::Chan<bool>& release) {
  started.Done();
  if (release.Recv()) std::abort();
}

namespace {

using weft::internal::Goroutine;

[[gnu::noinline]] void WaitBelowLargeFrame(weft::WaitGroup& started) {
  std::array<char, 64 << 10> frame{};
  asm volatile("" : : "r"(frame.data()) : "memory");
  WaitForRelease(started, weft::Chan<bool>());
}

bool IsParked(const Goroutine& goroutine) {
  return goroutine.status() == weft::internal::Status::kWaiting && goroutine.context.suspended();
}

bool HasExcludedStack(const Goroutine& goroutine) {
  return goroutine.HasFlags(Goroutine::kExcludedFromCoreDump);
}

// Waits until `predicate` is true for `expected_count` goroutines.
void WaitForGoroutines(int expected_count, bool (*predicate)(const Goroutine&)) {
  for (;; weft::Sleep(std::chrono::milliseconds(10))) {
    int count = 0;
    weft::internal::ForEachGoroutineRecord(
        [&](const Goroutine& goroutine) { count += predicate(goroutine) ? 1 : 0; });
    if (count >= expected_count) return;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int count = std::stoi(argv[1]);
  const std::string_view action = argv[2];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Otherwise Yama may forbid gdb to attach.
  weft::Main({.procs = 2}, [&] {
    const weft::Chan<bool> release;
    weft::WaitGroup started;
    started.Add(count);
    for (int i = 0; i < count; ++i) {
      weft::Go({.private_stack = i % 100 == 99}, [&started, release] {
        WaitForRelease(started, release);
        WaitBelowLargeFrame(started);
      });
    }
    started.Wait();
    if (action == "settle" || action == "deepen") WaitForGoroutines(count, HasExcludedStack);
    if (action == "deepen") {
      started.Add(count);
      release.Close();
      started.Wait();
    }
    WaitForGoroutines(count, IsParked);  // A goroutine calls Done before it parks.
    if (action == "abort" || action == "deepen") std::abort();
    std::println("parked");
    std::fflush(stdout);
    std::getchar();
  });
}
