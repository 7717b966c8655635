#ifndef WEFT_SYNC_WAIT_GROUP_H_
#define WEFT_SYNC_WAIT_GROUP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/join.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go_options.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/spawn_with_epilogue.h"

namespace weft {

// Waits for a number of tasks to finish. Everything that precedes a Done happens before Wait
// returns. It can be reused at any time, and may be destroyed as soon as Wait returns.
//
//   weft::WaitGroup group;
//   for (Job& job : jobs) group.Go([&job] { job.Run(); });
//   group.Wait();
class WaitGroup {
 public:
  constexpr WaitGroup()
      : owner_thread_(std::is_constant_evaluated() ? nullptr : &CurrentThread()) {}
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;
  // Waits, so that goroutines never outlive the locals declared before their group.
  ~WaitGroup() {
    if (!IsQuiescent()) WaitInDestructor();
  }

  // Adds `delta` to the counter. It never waits. A negative counter is a fatal error.
  WEFT_ALWAYS_INLINE void Add(int delta = 1) {
    if (delta < 0) return Subtract(-std::int64_t{delta});
    internal::PollRequests(internal::CallKind::kKeepsThread);
    Increase(delta);
  }
  void Done() { Subtract(1); }

  // Runs `f` as a goroutine, which is counted until `f` has returned and been destroyed.
  template <class F>
  WEFT_ALWAYS_INLINE void Go(F f) {
    StartGoroutine(nullptr, f);
  }
  template <class F>
  WEFT_ALWAYS_INLINE void Go(const GoOptions& options, F f) {
    StartGoroutine(&options, f);
  }

  // Waits until the counter is zero. The caller runs those goroutines of Go that have not started.
  WEFT_ALWAYS_INLINE void Wait() {
    internal::RuntimeScope scope(internal::CallKind::kMayWait);
    while (const std::uint32_t max_count = EstimateCounter()) {
      const std::uint32_t called_count = CallChildren(scope, this, max_count);
      if (called_count == 0) break;
      if (SubtractCalled(scope.thread(), called_count)) return;
    }
    scope.Switch(PrepareToWait(scope.thread()));
  }
  // Returns the context's status if the context ends while the counter is above zero.
  absl::Status Wait(const Context& context);
  // Returns whether the counter is zero. A true result gives the same guarantees as Wait.
  [[nodiscard]] bool TryWait();

 private:
  struct DoneLock : internal::BiasedLock<internal::LockRank::kWaitQueue> {
    // If this returns true, the holder whose writes the caller has seen has released the lock.
    bool IsUnbiasedAndUnlocked() const {
      return token_.load(std::memory_order_acquire) == 0 &&
             word_.load(std::memory_order_acquire) == nullptr;  // Pairs with Unlock.
    }
  };

  WEFT_ALWAYS_INLINE void Increase(int delta) {
    if (&CurrentThread() == owner_thread_) [[likely]] {
      added_by_owner_.store(added_by_owner_.load(std::memory_order_relaxed) + delta,
                            std::memory_order_relaxed);
    } else {
      added_by_others_.fetch_add(delta, std::memory_order_relaxed);
    }
  }

  template <class F>
  WEFT_ALWAYS_INLINE void StartGoroutine(const GoOptions* options, F& f) {
    Increase(1);
    internal::SpawnWithEpilogue(this, options, f, [this](bool is_called) {
      if (!is_called) Done();
    });
  }

  std::int64_t GetAddedCount() const {
    return added_by_owner_.load(std::memory_order_relaxed) +
           added_by_others_.load(std::memory_order_relaxed);
  }
  // Any result is safe: it only limits the number of goroutines that Wait runs at a time.
  std::uint32_t EstimateCounter() const {
    return static_cast<std::uint32_t>(GetAddedCount() -
                                      done_count_.load(std::memory_order_relaxed));
  }
  // The acquire load pairs with SubtractAndUnlock.
  bool IsZero() const {
    const std::int64_t done_count = done_count_.load(std::memory_order_acquire);
    return done_count == GetAddedCount();
  }
  // Returns whether the counter is zero and the last Done no longer accesses this object.
  bool IsQuiescent() const { return IsZero() && lock_.IsUnbiasedAndUnlocked(); }

  void Subtract(std::int64_t count);
  // These three return whether the counter has become zero.
  bool SubtractCalled(ThreadState& thread, std::int64_t count);
  bool SubtractAndUnlock(ThreadState& thread, internal::BiasedGuard guard, std::int64_t count);
  bool UnlockAndWakeAll(ThreadState& thread, internal::BiasedGuard guard);
  internal::PendingSwitch PrepareToWait(ThreadState& thread);
  void WaitInDestructor();

  // The fields that Add writes; wait_group.cc explains the split. Any thread may read them.
  const ThreadState* const owner_thread_;              // The creating thread, if any.
  internal::Atomic<std::int64_t> added_by_owner_{0};   // Only that thread writes it.
  internal::Atomic<std::int64_t> added_by_others_{0};  // Written with a read-modify-write.

  // Keeps the two sets of fields on different cache lines without over-aligning users' types.
  union {
    std::byte padding_initializer_{};
    std::byte padding_[internal::kCacheLineSize - sizeof(std::int64_t)];
  };

  // The fields that Done writes, under `lock_`.
  DoneLock lock_;
  internal::Atomic<std::int64_t> done_count_{0};
  std::int64_t cached_added_count_ = 0;  // A recent result of GetAddedCount.
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_WAIT_GROUP_H_
