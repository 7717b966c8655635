// While there is no waiter to wake, the state is `word_` and each call is one read-modify-write. A
// call that cannot finish that way inflates the mutex: it moves the state under `lock_`, and sets
// kInflated, which sends other calls to their slow paths. Only a caller that has just acquired the
// mutex deflates it, so the mutex cannot be destroyed during that step.
//
// Readers and writers alternate. A writer that unlocks grants the lock to all queued readers, and
// the last reader to unlock grants it to the first queued writer.
//
// If a writer also granted the lock to the next writer, a lock convoy would form: every later
// caller would find the lock held by a sleeper, and the queue would never drain. So the next writer
// is only woken, and any caller may acquire the lock until that writer retries. If the retry fails,
// the writer returns to the front of the queue and requires a handoff: it blocks new readers, and
// the lock is granted to it. No waiter is overtaken twice.

#include "weft/sync/rw_mutex.h"

#include "weft/base/fatal.h"
#include "weft/sync/internal/cancellable_wait.h"
#include "weft/sync/internal/stale_waiters.h"

namespace weft {

using internal::BiasedGuard;
using internal::BiasedLockHolder;
using internal::CallKind;
using internal::RuntimeScope;
using internal::Waiter;
using internal::WaitReason;
using internal::WakeList;

namespace {

// The values of a writer's Waiter::result.
enum : std::uint8_t { kRetry, kGranted };

// Waiter::value is the address of the mutex, for the mutex profile. A writer may add this bit.
constexpr std::uintptr_t kRequiresHandoff = 1;

}  // namespace

absl::Status RWMutex::lock(const Context& context) {
  return !context.done() && LockSlow(internal::GetContextState(context)) ? absl::OkStatus()
                                                                         : context.status();
}

absl::Status RWMutex::lock_shared(const Context& context) {
  return !context.done() && LockSharedSlow(internal::GetContextState(context)) ? absl::OkStatus()
                                                                               : context.status();
}

bool RWMutex::try_lock() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = LockAndInflate(scope.thread());
  const bool is_free = holders_ == 0;
  if (is_free) SetHoldersAndTryDeflate(kWriter);
  guard.Unlock();
  return is_free;
}

bool RWMutex::try_lock_shared() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = LockAndInflate(scope.thread());
  const bool acquired = TryAcquireShared();
  guard.Unlock();
  return acquired;
}

bool RWMutex::LockSlow(internal::ContextState* context) {
  // Registering the handler below takes a global lock, so a plain thread first tries without it.
  if (internal::IsPlainThread(CurrentThread()) && try_lock()) return true;
  RuntimeScope scope(CallKind::kMayWait);
  const auto skip_stale_writers = [&] { SkipStaleWriters(scope.thread()); };
  const internal::ScopedAbandonmentHandler handler(scope.thread(), skip_stale_writers);
  for (bool was_woken = false;; was_woken = true) {
    const BiasedGuard guard = LockAndInflate(scope.thread());
    if (was_woken) woken_writer_ = nullptr;
    if (holders_ == 0) [[likely]] {
      SetHoldersAndTryDeflate(kWriter);
      guard.Unlock();
      return true;
    }
    if (IsAbandoned(woken_writer_)) woken_writer_ = nullptr;
    const internal::WaitOptions options = {
        .reason = WaitReason::kRWMutexLock,
        .context = context,
        .value = reinterpret_cast<std::uintptr_t>(this) | (was_woken ? kRequiresHandoff : 0),
        .push_front = was_woken};
    const internal::WaitResult wait_result = WaitInQueue(scope, lock_, guard, writers_, options);
    if (!wait_result.claimed()) break;
    if (wait_result.result == kGranted) return true;
  }

  // This writer may have been the only one that blocked the queued readers.
  skip_stale_writers();
  return false;
}

bool RWMutex::LockSharedSlow(internal::ContextState* context) {
  if (internal::IsPlainThread(CurrentThread()) && try_lock_shared()) return true;  // As above.
  RuntimeScope scope(CallKind::kMayWait);
  const auto skip_stale_writers = [&] { SkipStaleWriters(scope.thread()); };
  const internal::ScopedAbandonmentHandler handler(scope.thread(), skip_stale_writers);
  const BiasedGuard guard = LockAndInflate(scope.thread());
  if (TryAcquireShared()) [[likely]] {
    guard.Unlock();
    return true;
  }
  return WaitInQueue(scope, lock_, guard, readers_,
                     {.reason = WaitReason::kRWMutexRLock,
                      .context = context,
                      .value = reinterpret_cast<std::uintptr_t>(this)})
      .claimed();
}

// Grants the lock to the waiters that only a cancelled or abandoned writer was blocking.
void RWMutex::SkipStaleWriters(ThreadState& thread) {
  WakeList woken;
  const BiasedGuard guard = LockAndInflate(thread);
  if (IsAbandoned(woken_writer_)) woken_writer_ = nullptr;
  GrantToWaiters(woken);
  UnlockAndWake(thread, guard, woken);
}

void RWMutex::UnlockSlow() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  Release(scope.thread());
}

void RWMutex::Release(ThreadState& thread) {
  const BiasedGuard guard = LockAndInflate(thread);
  if (holders_ != kWriter) [[unlikely]] {
    guard.Unlock();
    internal::Fatal("unlock of an RWMutex that is not locked for writing");
  }
  holders_ = 0;
  if (HasNoWaiterToWake()) [[likely]] {
    return guard.Unlock();
  }
  WakeList woken;
  GrantToReaders(woken);
  while (woken_writer_ == nullptr) {
    Waiter* next = FindFirstPendingWaiter(writers_);
    if (next == nullptr || (next->value & kRequiresHandoff) != 0) break;
    writers_.Remove(*next);
    if (!next->Claim()) continue;
    next->result = kRetry;
    woken_writer_ = next->sleeper;
    woken.PushBack(*next->sleeper);
  }
  GrantToWaiters(woken);
  UnlockAndWake(thread, guard, woken);
}

void RWMutex::UnlockSharedSlow() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = LockAndInflate(scope.thread());
  if (holders_ <= 0) [[unlikely]] {
    guard.Unlock();
    ReportUnlockWithoutReader();
  }
  if (--holders_ > 0 || (writers_.empty() && readers_.empty())) [[likely]] {
    return guard.Unlock();
  }
  WakeList woken;
  GrantToWaiters(woken);
  UnlockAndWake(scope.thread(), guard, woken);
}

void RWMutex::ReportUnlockWithoutReader() {
  internal::Fatal("unlock_shared of an RWMutex that is not locked for reading");
}

void RWMutex::AssertHeld() const {
  if (GetHolders() != kWriter) {
    internal::Fatal("RWMutex::AssertHeld: the mutex is not locked for writing");
  }
}

void RWMutex::AssertReaderHeld() const {
  if (GetHolders() == 0) internal::Fatal("RWMutex::AssertReaderHeld: the mutex is not locked");
}

std::int64_t RWMutex::GetHolders() const {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedLockHolder holder(lock_, scope.thread().bias);
  return DecodeHolders(word_.load(std::memory_order_relaxed));
}

BiasedGuard RWMutex::LockAndInflate(ThreadState& thread) {
  const BiasedGuard guard = lock_.Lock(thread.bias);
  if ((word_.load(std::memory_order_relaxed) & kInflated) == 0) {
    holders_ = DecodeHolders(word_.exchange(kInflated, std::memory_order_acquire));
  }
  return guard;
}

std::int64_t RWMutex::DecodeHolders(std::uint64_t word) const {
  if ((word & kInflated) != 0) return holders_;
  return (word & kWriteLocked) != 0 ? kWriter : static_cast<std::int64_t>(word / kReaderIncrement);
}

// Queued writers need no wake-up while a woken writer exists, because it inflates the mutex again
// when it retries.
inline bool RWMutex::HasNoWaiterToWake() const {
  return readers_.empty() && (writers_.empty() || woken_writer_ != nullptr);
}

// The caller must be one of `holders`.
void RWMutex::SetHoldersAndTryDeflate(std::int64_t holders) {
  holders_ = holders;
  if (!HasNoWaiterToWake()) return;
  word_.store(holders == kWriter ? kWriteLocked : holders * kReaderIncrement,
              std::memory_order_release);
}

inline bool RWMutex::CanAcquireShared() {
  return holders_ != kWriter &&
         (woken_writer_ != nullptr || FindFirstPendingWaiter(writers_) == nullptr);
}

inline bool RWMutex::TryAcquireShared() {
  if (!CanAcquireShared()) return false;
  SetHoldersAndTryDeflate(holders_ + 1);
  return true;
}

void RWMutex::GrantToReaders(WakeList& woken) {
  while (const Waiter* reader = readers_.ClaimFirst()) {
    ++holders_;
    woken.PushBack(*reader->sleeper);
  }
}

// Grants the lock to the next waiters. Call it after an unlock, or after a writer has stopped
// waiting.
void RWMutex::GrantToWaiters(WakeList& woken) {
  if (holders_ == 0 && woken_writer_ == nullptr) {
    if (Waiter* writer = writers_.ClaimFirst()) {
      writer->result = kGranted;
      holders_ = kWriter;
      woken.PushBack(*writer->sleeper);
    }
  }
  if (CanAcquireShared()) GrantToReaders(woken);
}

}  // namespace weft
