// Stops a set of threads, or one of them, at safepoints.
//
// A stopper first acquires the *turn*, a ticket lock that serializes stoppers. It then sets
// `gcwaiting` and makes one pass over the participants. It claims the safe ones without waking
// them. It requests the running ones to stop, counts them in `stopwait` and interrupts them, and
// the last one to park wakes it through `stopnote`. participant.h describes each thread's side.
//
// Nothing here allocates. Misuse is a fatal error that names the call.
#ifndef WEFT_GC_STW_COORDINATOR_H_
#define WEFT_GC_STW_COORDINATOR_H_

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/note.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/gc_stw/participant.h"  // IWYU pragma: export

namespace weft {

class Coordinator {
 public:
  // Deadlines are nanoseconds on std::chrono::steady_clock.
  using Nanos = weft::Nanos;
  static constexpr Nanos kNever = weft::kNever;

  // Prompts a running participant to call Poll soon, for example with a signal. It runs on the
  // stopper's thread with no lock held, and is repeated at growing intervals until the participant
  // parks. `attempt` counts from 0. ThreadState::kStop is already set, so the function may be null
  // if every thread polls often.
  using Interrupt = void (*)(Participant&, int attempt);

  constexpr explicit Coordinator(Interrupt interrupt) : interrupt_(interrupt) {}
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Any thread may call Join and Leave for a participant.

  // `participant` is initially safe, and stopped if the world is stopped.
  void Join(Participant& participant);
  // `participant` must be safe. This waits while it is suspended or being visited, but not for a
  // stop to end.
  void Leave(Participant& participant);

  // A participant calls the following methods itself. They preserve errno and are
  // async-signal-safe.

  // Promises to access nothing that a stopper might access, until LeaveSafe. If a stop is waiting
  // for the caller, it parks first. After this returns, no interruption is pending and none will be
  // sent.
  WEFT_ALWAYS_INLINE void EnterSafe(Participant& self) {
    std::uint32_t state = Participant::kRunning;
    if (!self.TryTransition(state, Participant::kSafe)) [[unlikely]] {
      EnterSafeSlow(self, state);
    }
  }

  // Waits while the caller is stopped.
  WEFT_ALWAYS_INLINE void LeaveSafe(Participant& self) {
    std::uint32_t state = Participant::kSafe;
    if (!self.TryTransition(state, Participant::kRunning)) [[unlikely]] {
      LeaveSafeSlow(self, state);
    }
  }

  // A safepoint: parks if a stop is waiting for the caller. Does nothing while the caller is safe.
  WEFT_ALWAYS_INLINE void Poll(Participant& self) {
    if (self.stop_requested()) [[unlikely]] {
      Park(self);
    }
  }

  // A stopper calls the following methods. `self` is the caller's participant, or null if it has
  // none.

  // Acquires the turn, in FIFO order. The caller is safe while it waits.
  void BeginTurn(Participant* self);
  // Acquires the turn only if no thread holds it or waits for it.
  [[nodiscard]] bool TryBeginTurn(Participant* self);
  // Releases the turn. Every stopped or suspended participant must have been restarted.
  void EndTurn();

  // The following methods require the turn.

  // Stops every participant except `self`, and returns null. If `deadline` passes first, restarts
  // the world and returns a participant that had not parked, which may leave at any time afterward.
  [[nodiscard]] Participant* StopAll(Participant* self, Nanos deadline = kNever);
  void StartAll();

  // Stops one other participant, while the world runs. Returns false if `deadline` passes first.
  [[nodiscard]] bool Suspend(Participant& participant, Nanos deadline = kNever);
  void Resume(Participant& participant);

  // Calls `visit(participant)` for each participant, with no lock held. A participant cannot leave
  // during its visit, and those that join during the call are skipped.
  template <class F>
  void ForEach(F visit) {
    for (Participant* participant = PinNext(nullptr); participant != nullptr;
         participant = PinNext(participant))
      visit(*participant);
  }

  // A ragged safepoint: like ForEach, but each participant is suspended for its own visit while the
  // others run. Returns null, or the first participant that was skipped because `deadline` had
  // passed.
  template <class F>
  [[nodiscard]] Participant* Handshake(Participant* self, Nanos deadline, F visit) {
    Participant* straggler = nullptr;
    ForEach([&](Participant& participant) {
      if (&participant == self) {
        visit(participant);
      } else if (Suspend(participant, deadline)) {
        visit(participant);
        Resume(participant);
      } else if (straggler == nullptr) {
        straggler = &participant;
      }
    });
    return straggler;
  }

  // Returns whether the world is stopping or stopped. Any thread may call this, as a hint.
  bool gcwaiting() const { return gcwaiting_.load(std::memory_order_relaxed); }

  // The monitor is one participant that runs periodically, like Go's sysmon, and sleeps for a long
  // time when the system is idle. It is safe while it sleeps, and both kinds of sleep may end
  // early.
  //
  //   monitor                  producer
  //   sysmonwait = true        publish work
  //   FullFence                FullFence, unless the publication was seq_cst
  //   still_idle()?            sysmonwait?
  //
  // At least one side sees the other's write, so the monitor never sleeps while there is work.

  // If `still_idle()` is true, sleeps until WakeMonitor, NudgeMonitor or `deadline`.
  template <class F>
  void MonitorSleep(Participant& monitor, Nanos deadline, F still_idle) {
    sysmonwait_.store(true, std::memory_order_relaxed);
    internal::FullFence();
    if (still_idle()) MonitorNap(monitor, deadline);
    sysmonwait_.store(false, std::memory_order_relaxed);
  }

  // Sleeps until NudgeMonitor or `deadline`.
  void MonitorNap(Participant& monitor, Nanos deadline);

  void WakeMonitor() {
    // A weaker load could be ordered before a seq_cst publication.
    if (sysmonwait_.load(std::memory_order_seq_cst)) [[unlikely]] {
      if (sysmonwait_.exchange(false, std::memory_order_relaxed)) NudgeMonitor();
    }
  }

  // Ends the monitor's current or next sleep, of either kind.
  void NudgeMonitor() { sysmonnote_.Wake(); }

 private:
  using ParticipantList = internal::IntrusiveList<Participant, &Participant::list_node_>;
  using RequestedList = internal::IntrusiveQueue<Participant, &Participant::next_requested_>;

  void EnterSafeSlow(Participant& self, std::uint32_t state);
  static void LeaveSafeSlow(Participant& self, std::uint32_t state);
  void Park(Participant& self);
  void ReportParked(Participant& self);

  void RequireTurn(const char* call) const;
  bool HasJoined(const Participant& participant) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  Participant* WaitUntilParked(RequestedList& requested, Nanos deadline);
  Participant* CancelRequests(RequestedList& requested);
  Participant* PinNext(Participant* pinned);
  void AddToPinCount(Participant& participant, int delta);

  const Interrupt interrupt_;

  internal::SpinLock lock_;
  ParticipantList participants_ ABSL_GUARDED_BY(lock_);
  internal::Atomic<bool> gcwaiting_{false};  // Written under `lock_`.

  // The turn is a ticket lock.
  internal::Atomic<std::uint32_t> next_ticket_{0};
  internal::Atomic<std::uint32_t> now_serving_{0};
  // Only the holder of the turn writes these. Other threads read `stopper_` only to detect nesting.
  internal::Atomic<Participant*> stopper_{nullptr};
  int suspended_count_ = 0;

  // The number of requested participants that have not parked. It is negative if some park before
  // the stopper has added them.
  alignas(internal::kCacheLineSize) internal::Atomic<int> stopwait_{0};
  Note stopnote_;  // Woken by the participant that decrements `stopwait_` to zero.

  alignas(internal::kCacheLineSize) internal::Atomic<bool> sysmonwait_{false};
  Note sysmonnote_;
};

}  // namespace weft

#endif  // WEFT_GC_STW_COORDINATOR_H_
