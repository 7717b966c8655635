// A watchdog that finds where a thread is stuck, and suspends it there to repair its data.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <print>
#include <thread>

#include "weft/base/clock.h"
#include "weft/base/note.h"
#include "weft/base/signal_context.h"
#include "weft/preempt/preempter.h"

namespace {

class Watchdog final : public weft::InterruptHandler {
 public:
  // Returns the program counter at which the thread stays until Resume, or nothing on a timeout.
  std::optional<std::uintptr_t> Suspend(weft::PreemptTarget& target) {
    target.InterruptWhenRunning();
    if (!suspended_.Sleep(weft::MonotonicNow() + (30 * weft::kSecond))) return std::nullopt;
    return pc_;
  }

  void Resume() { resumed_.Wake(); }

 private:
  bool OnInterrupt(const weft::Interruption& interruption) override {
    // Inside libc, the thread may hold a lock that the watchdog needs, so request another call.
    if (!interruption.at_safe_point) return false;
    pc_ = weft::SignalContext(*interruption.context).pc();
    suspended_.Wake();
    resumed_.Sleep();
    return true;
  }

  std::uintptr_t pc_ = 0;
  weft::Note suspended_;  // Unlike a condition variable, a Note is async-signal-safe.
  weft::Note resumed_;
};

}  // namespace

int main() {
  const std::unique_ptr<weft::Preempter> preempter = weft::MakePreempter();
  Watchdog watchdog;
  std::promise<weft::PreemptTarget*> attached;
  std::future<weft::PreemptTarget*> worker_target = attached.get_future();
  std::atomic<std::uint64_t> countdown{1};

  std::thread worker([&] {
    const std::unique_ptr<weft::PreemptTarget> target = preempter->Attach(watchdog);
    attached.set_value(target.get());
    while (countdown.fetch_sub(2) != 0) {  // An odd value never reaches zero.
    }
  });

  const std::optional<std::uintptr_t> pc = watchdog.Suspend(*worker_target.get());
  if (!pc) {
    std::println(stderr, "the worker did not reach a safe point");
    std::exit(1);
  }
  std::println("the worker is stuck at {:#x}, counting down from {}", *pc, countdown.load());
  countdown = 0;
  watchdog.Resume();
  worker.join();
  std::println("the worker has finished");
}
