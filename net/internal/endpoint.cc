#include "weft/net/internal/endpoint.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/base/platform.h"
#include "weft/netpoll/poll_event.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

// The lock holder that represents a plain thread which did not have to wait.
constinit const Sleeper kPlainThreadHolder{};

}  // namespace

absl::Status Endpoint::MakeStatus(std::string_view operation, IoError error,
                                  const Context& context) const {
  return ToStatus(error, absl::StrCat(operation, " ", GetDescription()), context);
}

void Endpoint::SetDeadline(IoMode mode, Nanos deadline) {
  ModeState& state = GetModeState(mode);
  WakeList woken;
  const RuntimeScope scope(CallKind::kKeepsThread);
  {
    const BiasedLockHolder holder(lock_, scope.thread().bias);
    // A later deadline needs no wake-up: the waiter reads it when the old one expires.
    if (deadline < std::exchange(state.deadline, deadline)) {
      state.readiness_waiters.ClaimAll(0, woken);
    }
  }
  if (!woken.empty()) Wake(scope.thread(), woken);
}

IoResult<> Endpoint::Close() {
  bool was_closed = false;
  {
    WakeList woken;
    const RuntimeScope scope(CallKind::kMayWait);
    {
      const BiasedLockHolder holder(lock_, scope.thread().bias);
      was_closed = std::exchange(is_closed_, true);
      for (ModeState& state : modes_) state.readiness_waiters.ClaimAll(0, woken);
    }
    Wake(scope.thread(), woken);
  }
  const IoLock read_lock(*this, IoMode::kRead, nullptr);
  const IoLock write_lock(*this, IoMode::kWrite, nullptr);
  const IoLock control_lock(*this, IoMode::kControl, nullptr);
  const IoResult<> result = std::exchange(is_released_, true) ? IoResult<>() : ReleaseResources();
  return was_closed ? std::unexpected(IoError::kClosed) : result;
}

std::uint32_t Endpoint::GetReadyMask(IoMode mode) {
  return mode == IoMode::kRead ? PollEvent::kReadable : PollEvent::kWritable;
}

void Endpoint::SetReady(ThreadState& thread, std::uint32_t ready, WakeList& woken) {
  const BiasedLockHolder holder(lock_, thread.bias);
  if ((ready & PollEvent::kReadToTheEnd) != 0) must_read_until_blocked_ = true;
  for (const IoMode mode : {IoMode::kRead, IoMode::kWrite}) {
    if ((ready & GetReadyMask(mode)) == 0) continue;
    ModeState& state = GetModeState(mode);
    state.is_ready = true;
    state.readiness_waiters.ClaimAll(0, woken);
  }
}

void Endpoint::NotifyReady(std::uint32_t ready) {
  WakeList woken;
  const RuntimeScope scope(CallKind::kKeepsThread);
  SetReady(scope.thread(), ready, woken);
  Wake(scope.thread(), woken);
}

WEFT_ALWAYS_INLINE bool Endpoint::IoLock::TryAcquire() {
  if (state_.lock_holder != nullptr && !state_.lock_holder->abandoned()) return false;
  const Sleeper* const goroutine = CurrentGoroutine();
  state_.lock_holder = goroutine != nullptr ? goroutine : &kPlainThreadHolder;
  return true;
}

WEFT_ALWAYS_INLINE void Endpoint::IoLock::HandOffAndUnlock(ThreadState& thread, BiasedGuard guard) {
  const Waiter* const next = state_.lock_waiters.ClaimFirst();
  state_.lock_holder = next == nullptr ? nullptr : next->sleeper;
  guard.Unlock();
  if (next != nullptr) Wake(thread, *next->sleeper);
}

Endpoint::IoLock::IoLock(Endpoint& endpoint, IoMode mode, ContextState* context)
    : endpoint_(endpoint), state_(endpoint.GetModeState(mode)), context_(context), mode_(mode) {
  RuntimeScope scope(CallKind::kMayWait);
  const BiasedGuard guard = endpoint_.lock_.Lock(scope.thread().bias);
  if (TryAcquire()) [[likely]] {
    guard.Unlock();
  } else {
    AcquireSlow(scope, guard);
  }
}

[[gnu::noinline]] void Endpoint::IoLock::AcquireSlow(RuntimeScope& scope, BiasedGuard guard) {
  endpoint_reference_ = endpoint_.self_.lock();
  // If the holder's runtime ends, the holder never releases the lock. A plain thread that waits for
  // it then performs the handoff.
  const auto replace_abandoned_holder = [&] {
    const BiasedGuard handler_guard = endpoint_.lock_.Lock(scope.thread().bias);
    if (state_.lock_holder != nullptr && state_.lock_holder->abandoned()) {
      HandOffAndUnlock(scope.thread(), handler_guard);
    } else {
      handler_guard.Unlock();
    }
  };
  // Registering the handler takes a process-wide lock, so the fast path omits it. The holder may
  // have been abandoned before the registration, so it is checked again.
  const ScopedAbandonmentHandler handler(scope.thread(), replace_abandoned_holder);
  if (TryAcquire()) return guard.Unlock();
  is_held_ = WaitInQueue(scope, endpoint_.lock_, guard, state_.lock_waiters,
                         {.reason = WaitReason::kSemacquire, .context = context_})
                 .claimed();
}

Endpoint::IoLock::~IoLock() {
  if (!is_held_) return;
  const RuntimeScope scope(CallKind::kMayWait);
  HandOffAndUnlock(scope.thread(), endpoint_.lock_.Lock(scope.thread().bias));
}

WEFT_ALWAYS_INLINE IoResult<> Endpoint::IoLock::CheckUsableLocked() const {
  if (endpoint_.is_closed_) return std::unexpected(IoError::kClosed);
  if (context_ != nullptr && context_->IsDone()) return std::unexpected(IoError::kContextEnded);
  if (state_.deadline != kNever && RuntimeNow() >= state_.deadline) {
    return std::unexpected(IoError::kDeadlineExceeded);
  }
  return {};
}

IoResult<> Endpoint::IoLock::WaitUntilReady(bool would_block) {
  if (!is_held_) return std::unexpected(IoError::kContextEnded);
  // There may be no poller to report edges to a plain thread, so it makes an attempt before and
  // after each wait.
  const bool is_plain_thread = CurrentGoroutine() == nullptr;
  const bool assume_drained = std::exchange(state_.is_drained, false) && !is_plain_thread;
  if (would_block || assume_drained) {
    if (const IoResult<> registered = endpoint_.RegisterWithPoller(); !registered) {
      return registered;
    }
  }
  RuntimeScope scope(CallKind::kMayWait);
  for (bool has_waited = false;; has_waited = true) {
    const BiasedGuard guard = endpoint_.lock_.Lock(scope.thread().bias);
    const IoResult<> usable = CheckUsableLocked();
    const bool is_ready = std::exchange(state_.is_ready, false);
    const bool needs_edge = would_block || (assume_drained && !endpoint_.must_read_until_blocked_);
    if (!usable || is_ready || !needs_edge || (has_waited && is_plain_thread)) {
      guard.Unlock();
      // Data may have arrived in time while no thread was free to poll. So a read that skipped its
      // first attempt makes one now, even if the deadline has passed or the context has ended.
      if (assume_drained && has_waited && !HasError(usable, IoError::kClosed)) return {};
      return usable;
    }
    PendingWait wait = {
        .scope = scope,
        .lock = endpoint_.lock_,
        .guard = guard,
        .queue = state_.readiness_waiters,
        .options = {
            .reason = WaitReason::kIoWait, .context = context_, .deadline = state_.deadline}};
    endpoint_.RunWait(mode_, wait);
  }
}

IoResult<> Endpoint::IoLock::SleepUntil(Nanos wake_time) {
  if (!is_held_) return std::unexpected(IoError::kContextEnded);
  RuntimeScope scope(CallKind::kMayWait);
  for (;;) {
    const BiasedGuard guard = endpoint_.lock_.Lock(scope.thread().bias);
    const IoResult<> usable = CheckUsableLocked();
    if (!usable || wake_time == 0 || RuntimeNow() >= wake_time) {
      guard.Unlock();
      return usable;
    }
    WaitInQueue(scope, endpoint_.lock_, guard, state_.readiness_waiters,
                {.reason = WaitReason::kIoWait,
                 .context = context_,
                 .deadline = std::min(wake_time, state_.deadline)});
  }
}

}  // namespace weft::internal
