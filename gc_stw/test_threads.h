// Participants for tests and benchmarks.
#ifndef WEFT_GC_STW_TEST_THREADS_H_
#define WEFT_GC_STW_TEST_THREADS_H_

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <source_location>
#include <thread>
#include <utility>

#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/coordinator.h"

namespace weft::internal {

// This is a base class so that it is constructed before the Participant that refers to it.
struct ThreadStateHolder {
  ThreadState thread_state;
};

// A running participant that calls `step` in a loop. SIGURG makes it call Poll at any point.
class ParticipantThread : private ThreadStateHolder, public Participant {
 public:
  ParticipantThread(Coordinator& world, std::function<void(ParticipantThread&)> step)
      : Participant(thread_state),
        world_(world),
        step_(std::move(step)),
        thread_([this] { Run(); }) {
    WaitUntil([this] { return started_.load(); });
  }
  ~ParticipantThread() {
    done_ = true;
    thread_.join();
  }

  // These two functions are Coordinator::Interrupt callbacks.
  static void CountInterrupt(Participant& participant, int /*attempt*/) {
    ++static_cast<ParticipantThread&>(participant).interrupt_count_;
  }
  static void SendSignal(Participant& participant, int attempt) {
    CountInterrupt(participant, attempt);
    pthread_kill(static_cast<ParticipantThread&>(participant).thread_id_, SIGURG);
  }

  int interrupt_count() const { return interrupt_count_; }
  long step_count() const { return step_count_.load(std::memory_order_relaxed); }

  void WaitForProgress(std::source_location location = std::source_location::current()) const {
    const long before = step_count();
    WaitUntil([&] { return step_count() != before; }, GetTestDeadline(), location);
  }

 private:
  void Run() {
    current_ = this;
    thread_id_ = pthread_self();
    struct sigaction action{};
    action.sa_handler = [](int) { current_->world_.Poll(*current_); };
    sigaction(SIGURG, &action, nullptr);
    world_.Join(*this);
    world_.LeaveSafe(*this);
    started_ = true;
    while (!done_) {
      step_(*this);
      step_count_.store(step_count() + 1, std::memory_order_relaxed);
    }
    world_.EnterSafe(*this);
    world_.Leave(*this);
  }

  static inline thread_local ParticipantThread* current_ = nullptr;

  Coordinator& world_;
  std::function<void(ParticipantThread&)> step_;
  pthread_t thread_id_{};
  std::atomic<bool> started_{false};
  std::atomic<bool> done_{false};
  std::atomic<int> interrupt_count_{0};
  std::atomic<long> step_count_{0};
  std::thread thread_;
};

// A participant without a thread. It is safe unless the test calls LeaveSafe for it.
class IdleParticipant : private ThreadStateHolder, public Participant {
 public:
  explicit IdleParticipant(Coordinator& world) : Participant(thread_state), world_(world) {
    world_.Join(*this);
  }
  ~IdleParticipant() { world_.Leave(*this); }

 private:
  Coordinator& world_;
};

}  // namespace weft::internal

#endif  // WEFT_GC_STW_TEST_THREADS_H_
