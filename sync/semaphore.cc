#include "weft/sync/semaphore.h"

#include <cinttypes>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/cancellable_wait.h"
#include "weft/sync/internal/stale_waiters.h"

namespace weft {

using internal::BiasedGuard;
using internal::CallKind;
using internal::RuntimeScope;

namespace {

std::string DescribeExcessWeight(std::int64_t weight, std::int64_t capacity) {
  return absl::StrCat("cannot acquire ", weight, " from a Semaphore whose capacity is ", capacity);
}

}  // namespace

void Semaphore::Acquire(std::int64_t weight) {
  if (weight > capacity_) [[unlikely]] {
    internal::Fatal("%s", DescribeExcessWeight(weight, capacity_).c_str());
  }
  AcquireOrWait(nullptr, weight);
}

absl::Status Semaphore::Acquire(const Context& context, std::int64_t weight) {
  if (weight > capacity_) [[unlikely]] {
    return absl::InvalidArgumentError(DescribeExcessWeight(weight, capacity_));
  }
  return !context.done() && AcquireOrWait(internal::GetContextState(context), weight)
             ? absl::OkStatus()
             : context.status();
}

bool Semaphore::TryAcquire(std::int64_t weight) {
  if (weight < 0) ReportNegativeArgument("weight", weight);
  const RuntimeScope scope(CallKind::kKeepsThread);
  const internal::BiasedLockHolder holder(lock_, scope.thread().bias);
  return AcquireIfAvailable(weight);
}

void Semaphore::Release(std::int64_t weight) {
  if (weight < 0) ReportNegativeArgument("weight", weight);
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = lock_.Lock(scope.thread().bias);
  if (const std::int64_t acquired = capacity_ - available_; weight > acquired) [[unlikely]] {
    guard.Unlock();
    internal::Fatal("cannot release %" PRId64 " to a Semaphore of which %" PRId64 " is acquired",
                    weight, acquired);
  }
  available_ += weight;
  if (waiters_.empty()) return guard.Unlock();
  GrantToWaitersAndUnlock(scope.thread(), guard);
}

void Semaphore::ReportNegativeArgument(const char* name, std::int64_t value) {
  internal::Fatal("negative Semaphore %s: %" PRId64, name, value);
}

bool Semaphore::AcquireOrWait(internal::ContextState* context, std::int64_t weight) {
  if (weight < 0) ReportNegativeArgument("weight", weight);
  // Registering the handler below takes a global lock, so a plain thread first tries without it.
  if (internal::IsPlainThread(CurrentThread()) && TryAcquire(weight)) [[unlikely]] {
    return true;
  }
  RuntimeScope scope(CallKind::kMayWait);
  const auto grant_to_waiters = [&] {
    GrantToWaitersAndUnlock(scope.thread(), lock_.Lock(scope.thread().bias));
  };
  // A goroutine with a larger weight, ahead in the queue, may be abandoned.
  const internal::ScopedAbandonmentHandler handler(scope.thread(), grant_to_waiters);
  const BiasedGuard guard = lock_.Lock(scope.thread().bias);
  if (AcquireIfAvailable(weight)) {
    guard.Unlock();
    return true;
  }
  const internal::WaitOptions options = {.reason = internal::WaitReason::kSemacquire,
                                         .context = context,
                                         .value = static_cast<std::uint64_t>(weight)};
  if (WaitInQueue(scope, lock_, guard, waiters_, options).claimed()) return true;
  // This waiter may have been the only one that blocked waiters with smaller weights.
  grant_to_waiters();
  return false;
}

inline bool Semaphore::AcquireIfAvailable(std::int64_t weight) {
  if (weight > available_ || FindFirstPendingWaiter(waiters_) != nullptr) return false;
  available_ -= weight;
  return true;
}

void Semaphore::GrantToWaitersAndUnlock(ThreadState& thread, BiasedGuard guard) {
  internal::WakeList woken;
  while (internal::Waiter* next = FindFirstPendingWaiter(waiters_)) {
    const auto weight = static_cast<std::int64_t>(next->value);
    if (weight > available_) break;
    waiters_.Remove(*next);
    if (!next->Claim()) continue;
    available_ -= weight;
    woken.PushBack(*next->sleeper);
  }
  UnlockAndWake(thread, guard, woken);
}

}  // namespace weft
