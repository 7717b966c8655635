// Threads that are attached to a Preempter, for tests.
#ifndef WEFT_PREEMPT_TEST_THREADS_H_
#define WEFT_PREEMPT_TEST_THREADS_H_

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>
#include <source_location>
#include <thread>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/test_util.h"
#include "weft/preempt/preempter.h"

namespace weft::internal {

// Consumes enough CPU time for several kernel ticks, at any tick rate.
inline void RunForSeveralTicks() {
  const Nanos end = ReadClock(CLOCK_THREAD_CPUTIME_ID) + (30 * kMillisecond);
  while (ReadClock(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
}

// An attached thread that calls `step` in a loop until this object is destroyed.
class AttachedThread final : private InterruptHandler {
 public:
  using Callback = std::function<bool(const Interruption&)>;

  static void Spin() {}
  static bool Accept(const Interruption& /*interruption*/) { return true; }

  explicit AttachedThread(std::function<void()> step = Spin, Callback callback = Accept)
      : step_(std::move(step)), callback_(std::move(callback)), thread_([this] { Run(); }) {
    WaitUntil([this] { return target_.load() != nullptr; });
  }
  AttachedThread(const AttachedThread&) = delete;
  AttachedThread& operator=(const AttachedThread&) = delete;
  ~AttachedThread() {
    done_ = true;
    thread_.join();
  }

  PreemptTarget& target() { return *target_.load(); }
  pthread_t native_handle() { return thread_.native_handle(); }
  // Returns the number of calls to the callback that have returned true.
  int handled_count() const { return handled_count_; }
  void WaitUntilHandled(int count,
                        std::source_location location = std::source_location::current()) const {
    WaitUntil([&] { return handled_count() >= count; }, GetTestDeadline(), location);
  }

 private:
  void Run() {
    const std::unique_ptr<PreemptTarget> target = preempter_->Attach(*this);
    target_ = target.get();
    while (!done_) step_();
  }

  bool OnInterrupt(const Interruption& interruption) override {
    if (!callback_(interruption)) return false;
    ++handled_count_;
    return true;
  }

  const std::unique_ptr<Preempter> preempter_ = MakePreempter();
  const std::function<void()> step_;
  const Callback callback_;
  std::atomic<PreemptTarget*> target_{nullptr};
  std::atomic<int> handled_count_{0};
  std::atomic<bool> done_{false};
  std::thread thread_;
};

// Attaches the calling thread, and counts its interruptions.
class AttachedCurrentThread final : private InterruptHandler {
 public:
  AttachedCurrentThread() : target_(MakePreempter()->Attach(*this)) {}

  PreemptTarget& target() { return *target_; }
  int interrupt_count() const { return interrupt_count_; }
  // Busy-waits, because InterruptWhenRunning does not interrupt a sleeping thread.
  void RunUntilInterrupted(int count,
                           std::source_location location = std::source_location::current()) const {
    BusyWaitUntil([&] { return interrupt_count() >= count; }, location);
  }

 private:
  bool OnInterrupt(const Interruption& /*interruption*/) override {
    ++interrupt_count_;
    return true;
  }

  std::atomic<int> interrupt_count_{0};
  std::unique_ptr<PreemptTarget> target_;
};

}  // namespace weft::internal

#endif  // WEFT_PREEMPT_TEST_THREADS_H_
