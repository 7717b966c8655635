#include "weft/gc_stw/coordinator.h"

#include <algorithm>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/spin_lock.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/participant.h"

namespace weft {
namespace {

using internal::Fatal;
using internal::SpinLockHolder;

// Interruptions repeat quickly at first, for a thread that was not at a safepoint, and then slowly
// enough not to delay a thread that is far from one.
constexpr Nanos kMinRetryInterval = 20 * kMicrosecond;
constexpr Nanos kMaxRetryInterval = 200 * kMicrosecond;

// A longer gap between two rounds of interruptions means that the process was suspended or starved,
// so the participants had no time to stop either.
constexpr Nanos kMinSuspensionTime = 100 * kMillisecond;

}  // namespace

void Coordinator::Join(Participant& participant) {
  const SpinLockHolder holder(lock_);
  if (ParticipantList::Contains(participant)) {
    Fatal("Coordinator::Join of a participant that has already joined");
  }
  participant.state_.store(Participant::kSafe | (gcwaiting() ? Participant::kClaimed : 0),
                           std::memory_order_relaxed);
  participants_.PushFront(participant);
}

void Coordinator::Leave(Participant& participant) {
  if (!participant.safe()) {
    Fatal("Coordinator::Leave of a running participant: call EnterSafe first");
  }
  for (internal::Backoff backoff;; backoff.Pause()) {
    const SpinLockHolder holder(lock_);
    if (participant.pin_count_ > 0) continue;
    if (!HasJoined(participant)) Fatal("Coordinator::Leave of a participant that has not joined");
    participants_.Remove(participant);
    participant.Release();  // StartAll will not visit it.
    return;
  }
}

// Contains alone would accept the front of another coordinator's list, whose removal would corrupt
// both lists. Only a list's front does not follow its `previous` element.
bool Coordinator::HasJoined(const Participant& participant) const {
  return participants_.front() == &participant ||
         (ParticipantList::Contains(participant) &&
          ParticipantList::Next(*participant.list_node_.previous) == &participant);
}

void Coordinator::EnterSafeSlow(Participant& self, std::uint32_t state) {
  constexpr std::uint32_t kParkedSafe =
      Participant::kSafe | Participant::kClaimed | Participant::kParked;
  if ((state & Participant::kSafe) != 0) Fatal("Coordinator::EnterSafe while already safe");
  while (!self.TryTransition(
      state, (state & Participant::kRequested) != 0 ? kParkedSafe : Participant::kSafe)) {
  }
  if ((state & Participant::kRequested) != 0) {
    ReportParked(self);
    self.WaitForRelease();
  }
  self.DeliverPendingSignals();
}

void Coordinator::LeaveSafeSlow(Participant& self, std::uint32_t state) {
  constexpr std::uint32_t kParkedUntilRunning =
      Participant::kParked | Participant::kRunAfterRelease;
  if ((state & Participant::kSafe) == 0) Fatal("Coordinator::LeaveSafe without EnterSafe");
  while (!self.TryTransition(state, (state & Participant::kClaimed) != 0
                                        ? state | kParkedUntilRunning
                                        : Participant::kRunning)) {
  }
  self.WaitForRelease();
}

void Coordinator::Park(Participant& self) {
  std::uint32_t expected = Participant::kRequested | Participant::kInterrupted;
  if (self.TryTransition(expected, Participant::kSafe | Participant::kClaimed |
                                       Participant::kParked | Participant::kRunAfterRelease |
                                       Participant::kInterrupted)) {
    ReportParked(self);
    self.WaitForRelease();
  }
}

void Coordinator::ReportParked(Participant& self) {
  self.thread().ClearRequestFlags(ThreadState::kStop);
  // Pairs with the other updates of `stopwait_`, so the last one sees every participant's writes.
  if (stopwait_.fetch_sub(1, std::memory_order_acq_rel) == 1) stopnote_.Wake();
}

void Coordinator::BeginTurn(Participant* self) {
  if (self != nullptr && stopper_.load(std::memory_order_relaxed) == self) {
    Fatal("Coordinator::BeginTurn by the holder of the turn: stops do not nest");
  }
  // These operations are seq_cst, as in EndTurn: either EndTurn sees this ticket, or this thread
  // sees EndTurn's update.
  const std::uint32_t ticket = next_ticket_.fetch_add(1, std::memory_order_seq_cst);
  std::uint32_t serving = now_serving_.load(std::memory_order_seq_cst);
  if (serving != ticket) {
    const bool running = self != nullptr && !self->safe();
    if (running) EnterSafe(*self);
    do {
      internal::FutexWait(now_serving_, serving);
      serving = now_serving_.load(std::memory_order_seq_cst);
    } while (serving != ticket);
    if (running) LeaveSafe(*self);
  }
  stopper_.store(self, std::memory_order_relaxed);
}

bool Coordinator::TryBeginTurn(Participant* self) {
  std::uint32_t ticket = now_serving_.load(std::memory_order_seq_cst);  // Pairs with EndTurn.
  if (!next_ticket_.compare_exchange_strong(ticket, ticket + 1, std::memory_order_seq_cst)) {
    return false;
  }
  stopper_.store(self, std::memory_order_relaxed);
  return true;
}

void Coordinator::EndTurn() {
  RequireTurn("EndTurn");
  if (gcwaiting() || suspended_count_ > 0) Fatal("Coordinator::EndTurn before StartAll or Resume");
  stopper_.store(nullptr, std::memory_order_relaxed);
  const std::uint32_t next = now_serving_.fetch_add(1, std::memory_order_seq_cst) + 1;
  if (next_ticket_.load(std::memory_order_seq_cst) != next) internal::FutexWake(&now_serving_);
}

void Coordinator::RequireTurn(const char* call) const {
  if (now_serving_.load(std::memory_order_relaxed) ==
      next_ticket_.load(std::memory_order_relaxed)) {
    Fatal("Coordinator::%s without BeginTurn", call);
  }
}

Participant* Coordinator::StopAll(Participant* self, Nanos deadline) {
  RequireTurn("StopAll");
  if (gcwaiting() || suspended_count_ > 0) {
    Fatal("Coordinator::StopAll during a stop or a suspension");
  }
  RequestedList requested;
  {
    const SpinLockHolder holder(lock_);
    gcwaiting_.store(true, std::memory_order_relaxed);
    for (Participant& participant : participants_) {
      if (&participant != self && !participant.ClaimOrRequestStop()) {
        requested.PushFront(participant);
      }
    }
  }
  Participant* const straggler = requested.empty() ? nullptr : WaitUntilParked(requested, deadline);
  if (straggler != nullptr) StartAll();
  return straggler;
}

void Coordinator::StartAll() {
  if (!gcwaiting()) Fatal("Coordinator::StartAll while the world is running");
  const SpinLockHolder holder(lock_);
  gcwaiting_.store(false, std::memory_order_relaxed);
  for (Participant& participant : participants_) participant.Release();
}

bool Coordinator::Suspend(Participant& participant, Nanos deadline) {
  RequireTurn("Suspend");
  if (participant.stopped() || &participant == stopper_.load(std::memory_order_relaxed)) {
    Fatal("Coordinator::Suspend of the caller, or of a participant that is already stopped");
  }
  AddToPinCount(participant, 1);
  RequestedList requested;
  requested.PushFront(participant);
  if (!participant.ClaimOrRequestStop() && WaitUntilParked(requested, deadline) != nullptr) {
    AddToPinCount(participant, -1);
    return false;
  }
  ++suspended_count_;
  return true;
}

void Coordinator::Resume(Participant& participant) {
  if (suspended_count_ == 0 || !participant.stopped()) Fatal("Coordinator::Resume without Suspend");
  --suspended_count_;
  participant.Release();
  AddToPinCount(participant, -1);
}

// Returns null once all of `requested` have parked, or a straggler if `deadline` passes first.
Participant* Coordinator::WaitUntilParked(RequestedList& requested, Nanos deadline) {
  const int count = static_cast<int>(requested.size());
  if (stopwait_.fetch_add(count, std::memory_order_acq_rel) == -count) return nullptr;
  internal::ExponentialBackoff retry(kMinRetryInterval, kMaxRetryInterval);
  Nanos round_start_time = MonotonicNow();
  for (int attempt = 0;; ++attempt) {
    for (Participant& participant : requested) {
      if (interrupt_ != nullptr && participant.stop_requested()) interrupt_(participant, attempt);
    }
    if (attempt == 0 && internal::SpinUntil(MonotonicNow() + Participant::kSpinDuration,
                                            [this] { return stopnote_.woken(); })) {
      stopnote_.Sleep();
      return nullptr;
    }
    const Nanos wake_time = std::min(deadline, MonotonicNow() + retry.NextDelay());
    if (stopnote_.Sleep(wake_time)) return nullptr;
    const Nanos round_time = MonotonicNow() - round_start_time;
    if (round_time >= kMinSuspensionTime && deadline > round_start_time) {
      deadline = DeadlineAfter(deadline, round_time);
    }
    round_start_time += round_time;
    if (wake_time == deadline) return CancelRequests(requested);
  }
}

// Cancels the requests that are still pending, and resets `stopwait_` and `stopnote_`. Returns one
// of their participants, or null if there were none, in which case the stop has succeeded.
Participant* Coordinator::CancelRequests(RequestedList& requested) {
  Participant* straggler = nullptr;
  int count = 0;
  // Each is unlinked first, because it may be destroyed as soon as its request is canceled.
  while (Participant* participant = requested.PopFront()) {
    if (participant->CancelStopRequest()) {
      straggler = participant;
      ++count;
    }
  }
  // Other participants may have parked without having decremented `stopwait_` yet.
  if (count == 0 || stopwait_.fetch_sub(count, std::memory_order_acq_rel) != count) {
    stopnote_.Sleep();
  }
  return straggler;
}

// Moves a pin from `pinned` to the next participant. If `pinned` is null, pins the first one.
Participant* Coordinator::PinNext(Participant* pinned) {
  const SpinLockHolder holder(lock_);
  Participant* const next =
      pinned != nullptr ? ParticipantList::Next(*pinned) : participants_.front();
  if (pinned != nullptr) --pinned->pin_count_;
  if (next != nullptr) ++next->pin_count_;
  return next;
}

void Coordinator::AddToPinCount(Participant& participant, int delta) {
  const SpinLockHolder holder(lock_);
  participant.pin_count_ += delta;
}

void Coordinator::MonitorNap(Participant& monitor, Nanos deadline) {
  EnterSafe(monitor);
  sysmonnote_.Sleep(deadline);
  LeaveSafe(monitor);
}

}  // namespace weft
