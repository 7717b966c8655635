// One thread that a Coordinator can stop.
//
// The state that the thread and a stopper share is one word. Both change it by compare-and-swap, so
// neither needs a fence:
//
//                   EnterSafe, LeaveSafe
//          running <--------------------> safe
//           |   ^                         |  ^
//   request |   | cancel            claim |  | release
//           v   |                         v  |
//         requested -------------------> claimed
//                     Poll, EnterSafe
//
// A claimed thread parks if it tries to run. Its release then makes it running, not safe, so the
// next stop cannot claim it again before it has woken.
//
// No interruption may reach a system call that is made while safe, where a signal would cause
// EINTR. A stopper sends interruptions only between the request and the release or cancellation.
// The request sets kInterrupted, which only EnterSafe clears. If EnterSafe finds that bit set, it
// first waits for the release, after which nothing more is sent, and then enters the kernel once,
// which delivers any pending signal.
#ifndef WEFT_GC_STW_PARTICIPANT_H_
#define WEFT_GC_STW_PARTICIPANT_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/thread_state.h"

namespace weft {

// Derive from this class to attach the per-thread data that a stopper needs.
class Participant {
 public:
  explicit Participant(ThreadState& thread) : thread_(thread) {}
  Participant(const Participant&) = delete;
  Participant& operator=(const Participant&) = delete;

  ThreadState& thread() const { return thread_; }

  // Returns whether a stop or a suspension has claimed the thread. If so, all of its earlier writes
  // are visible.
  bool stopped() const { return HasAnyBit(kClaimed); }
  // Returns whether Poll would park.
  bool stop_requested() const { return HasAnyBit(kRequested); }
  // Returns whether the thread is between EnterSafe and LeaveSafe, or parked. Those calls do not
  // nest, so a signal handler checks this before it makes them.
  bool safe() const { return HasAnyBit(kSafe); }

 private:
  friend class Coordinator;

  // Bits of `state_`.
  static constexpr std::uint32_t kRunning = 0;
  static constexpr std::uint32_t kSafe = 1U << 0;
  static constexpr std::uint32_t kRequested = 1U << 1;
  static constexpr std::uint32_t kClaimed = 1U << 2;          // Set only together with kSafe.
  static constexpr std::uint32_t kParked = 1U << 3;           // It is waiting for its release.
  static constexpr std::uint32_t kRunAfterRelease = 1U << 4;  // The release makes it running.
  static constexpr std::uint32_t kInFutexWait = 1U << 5;      // The release needs a FutexWake.
  static constexpr std::uint32_t kInterrupted = 1U << 6;      // A signal may be pending.

  // How long either side spins before it sleeps. It is enough for a signal to arrive or for a short
  // stop to end, and about the cost of a sleep.
  static constexpr Nanos kSpinDuration = 25 * kMicrosecond;

  bool HasAnyBit(std::uint32_t bits) const {
    return (state_.load(std::memory_order_acquire) & bits) != 0;  // Pairs with TryTransition.
  }

  // Every transition transfers the thread's data in one direction or the other, so each one pairs
  // with the next.
  bool TryTransition(std::uint32_t& expected, std::uint32_t desired) {
    return state_.compare_exchange_strong(expected, desired, std::memory_order_acq_rel,
                                          std::memory_order_acquire);
  }

  // The participant's own thread calls these.
  void WaitForRelease();
  void DeliverPendingSignals();

  // The stopper calls these.
  bool ClaimOrRequestStop();  // Returns true if it claimed the thread.
  bool CancelStopRequest();   // Returns false if the thread has already parked.
  void Release();             // Does nothing unless the thread is claimed.

  internal::Atomic<std::uint32_t> state_{kSafe};
  ThreadState& thread_;

  // The coordinator's lock guards these fields.
  internal::IntrusiveListNode<Participant> list_node_{};
  int pin_count_ = 0;  // Coordinator::Leave waits while this is positive.

  // Links the participants that the current stopper has requested to stop. They cannot leave until
  // it releases them or cancels the request.
  Participant* next_requested_ = nullptr;
};

}  // namespace weft

#endif  // WEFT_GC_STW_PARTICIPANT_H_
