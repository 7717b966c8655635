#include "weft/tests/linking/checks.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <stdexcept>

#include "weft/base/fatal.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/sync/wait_group.h"

namespace {

using namespace std::chrono_literals;

// With one processor, a goroutine that does not keep its thread leaves it to the next one.
constexpr weft::Options kOptions = {.procs = 1};

void CheckLockExcludesGoroutines(void (*lock)(), void (*unlock)()) {
  weft::EnsureRuntime(kOptions);
  std::atomic<int> holder_count = 0;
  weft::WaitGroup group;
  for (int index = 0; index < 8; ++index) {
    group.Go([&] {
      lock();
      WEFT_CHECK(++holder_count == 1);
      weft::Sleep(1ms);
      --holder_count;
      unlock();
    });
  }
}

void CheckWorldStopDoesNotInterruptSleep() {
  std::atomic<bool> has_slept = false;
  weft::WaitGroup group;
  group.Go([&] {
    WEFT_CHECK(usleep(20'000) == 0);
    has_slept = true;
  });
  for (; !has_slept; weft::Sleep(1ms)) WEFT_CHECK(weft::StopTheWorld([] {}).ok());
}

void CheckSignalStopsBusyGoroutine() {
  std::atomic<bool> is_running = false;
  std::atomic<bool> was_stopped = false;
  weft::WaitGroup group;
  group.Go([&] {
    while (!was_stopped) is_running = true;
  });
  while (!is_running) weft::Sleep(1ms);
  WEFT_CHECK(weft::StopTheWorld([&] { was_stopped = true; }).ok());
}

void CheckStaticInitializerKeepsThread() {
  weft::WaitGroup group;
  group.Go([] {
    static const bool kWasCounted = weft::CurrentThread().lock_count != 0;
    WEFT_CHECK(kWasCounted && weft::CurrentThread().lock_count == 0);
  });
}

void CheckExceptionSurvivesWait() {
  weft::WaitGroup group;
  group.Go([] {
    try {
      throw std::runtime_error("x");
    } catch (const std::runtime_error& error) {
      weft::Sleep(1ms);
      WEFT_CHECK(*error.what() == 'x' && weft::CurrentThread().lock_count == 0);
    }
  });
}

int RecurseToDepth(int depth) {
  const volatile int frame_value = depth;
  return depth == 0 ? 0 : RecurseToDepth(depth - 1) + frame_value;
}

}  // namespace

// No exported function calls another, which could resolve to another plugin's.

void RunChecks() {
  static std::recursive_mutex mutex;
  CheckLockExcludesGoroutines([] { mutex.lock(); }, [] { mutex.unlock(); });
  CheckWorldStopDoesNotInterruptSleep();
  CheckSignalStopsBusyGoroutine();
  CheckStaticInitializerKeepsThread();
  CheckExceptionSurvivesWait();
}

void CheckMutualExclusion(void (*lock)(), void (*unlock)()) {
  CheckLockExcludesGoroutines(lock, unlock);
}

void StartSleepingGoroutine() {
  weft::EnsureRuntime(kOptions);
  weft::Go([] {
    for (;;) weft::Sleep(1ms);
  });
}

int CountGoroutines() { return static_cast<int>(weft::NumGoroutines()); }

void OverflowGoroutineStack() {
  weft::EnsureRuntime(kOptions);
  weft::WaitGroup group;
  group.Go([] { RecurseToDepth(1 << 30); });
}
