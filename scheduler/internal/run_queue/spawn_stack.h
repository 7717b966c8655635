#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_SPAWN_STACK_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_SPAWN_STACK_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/single_writer.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/lazy_task.h"

namespace weft::internal {

// An unstarted goroutine or a LazyTask.
class SpawnEntry {
 public:
  SpawnEntry() = default;
  // `join_key` identifies the object through which the goroutine is joined, or else its parent.
  SpawnEntry(Goroutine& goroutine, const void* join_key, bool starts_in_order)
      : bits_(reinterpret_cast<std::uintptr_t>(&goroutine) | (starts_in_order ? kInOrder : 0)),
        join_key_(join_key) {}
  explicit SpawnEntry(LazyTask& task)
      : bits_(reinterpret_cast<std::uintptr_t>(&task) | kLazy), join_key_(&task) {}

  const void* join_key() const { return join_key_; }
  // Whether it must not start after its younger siblings, unless its parent joins it.
  bool starts_in_order() const { return (bits_ & kInOrder) != 0; }
  bool is_lazy() const { return (bits_ & kLazy) != 0; }
  bool is_plain() const { return (bits_ & kTags) == 0; }

  // Requires !is_lazy().
  Goroutine& goroutine() const { return *reinterpret_cast<Goroutine*>(bits_ & ~kTags); }

  // Call this at most once.
  Goroutine& GetOrCreateGoroutine() const {
    if (!is_lazy()) return goroutine();
    auto& task = *reinterpret_cast<LazyTask*>(bits_ & ~kTags);
    return task.create_goroutine(task);
  }

 private:
  static constexpr std::uintptr_t kInOrder = 1;
  static constexpr std::uintptr_t kLazy = 2;
  static constexpr std::uintptr_t kTags = kInOrder | kLazy;

  std::uintptr_t bits_;
  const void* join_key_;
};

// The children of one priority that goroutines have spawned on one processor. The owner takes the
// newest and thieves take the oldest, so a recursive program unfolds depth first, and a steal takes
// the largest piece of it.
//
// The entries above the *floor* are *active*: they continue the current time slice, as runnext
// does. The others are *suspended*, and wait for their turn at the level of class kReady.
//
// The LocalQueue's lock guards it. Any thread may call the first four methods, as hints.
class SpawnStack {
 public:
  SpawnStack() = default;
  SpawnStack(const SpawnStack&) = delete;
  SpawnStack& operator=(const SpawnStack&) = delete;
  ~SpawnStack();

  std::uint32_t size() const { return std::max(GetDistance(bottom(), top()), 0); }
  bool has_active() const { return GetDistance(floor(), top()) > 0; }
  // NOLINTNEXTLINE(readability-container-size-empty): empty requires the lock.
  bool has_suspended() const { return size() != 0 && GetDistance(bottom(), floor()) > 0; }
  // Changes when an entry is pushed onto the empty stack.
  std::uint32_t generation() const { return generation_.load(std::memory_order_relaxed); }

  bool empty() const { return top() == bottom(); }

  // Returns the previous size.
  std::uint32_t Push(SpawnEntry entry) {
    const std::uint32_t previous_size = top() - bottom();
    if (previous_size == capacity_) Grow();
    if (previous_size == 0) AddSingleWriter(generation_);
    PushUnchecked(top(), entry);
    return previous_size;
  }

  // Pushes `entry` and returns true, unless the stack is empty or must grow.
  WEFT_INLINE_IF_OPTIMIZED bool TryPushAnother(SpawnEntry entry) {
    const std::uint32_t index = top();
    if (index - bottom() - 1 >= capacity_ - 1) [[unlikely]] {
      return false;
    }
    PushUnchecked(index, entry);
    return true;
  }

  // Drops the newest entry if it has `join_key` and `accept` returns true for it.
  template <class F>
  WEFT_INLINE_IF_OPTIMIZED bool DropNewestIf(const void* join_key, F& accept) {
    const std::uint32_t end = top();
    if (end == bottom()) [[unlikely]] {
      return false;
    }
    const SpawnEntry entry = GetSlot(end - 1);
    if (entry.join_key() != join_key || !accept(entry)) [[unlikely]] {
      return false;
    }
    top_.store(end - 1, std::memory_order_relaxed);
    return true;
  }

  // These require an entry at `depth`, where 0 is the first that the corresponding Pop returns.
  const SpawnEntry& PeekNewest(std::uint32_t depth = 0) const { return GetSlot(top() - 1 - depth); }
  const SpawnEntry& PeekOldest(std::uint32_t depth = 0) const { return GetSlot(bottom() + depth); }
  WEFT_INLINE_IF_OPTIMIZED void DropNewest(std::uint32_t count = 1) {
    AddSingleWriter(top_, -count);
  }
  SpawnEntry PopOldest();

  void SuspendAll() { floor_.store(top(), std::memory_order_relaxed); }
  void ActivateAll() { floor_.store(bottom(), std::memory_order_relaxed); }

  // Lowers the floor of an empty stack, and returns its memory if it has grown.
  void Reset();

 private:
  // The indexes only wrap; they are never reset.
  static std::int32_t GetDistance(std::uint32_t from, std::uint32_t to) {
    return static_cast<std::int32_t>(to - from);
  }
  std::uint32_t top() const { return top_.load(std::memory_order_relaxed); }
  std::uint32_t bottom() const { return bottom_.load(std::memory_order_relaxed); }
  std::uint32_t floor() const { return floor_.load(std::memory_order_relaxed); }
  SpawnEntry& GetSlot(std::uint32_t index) const { return entries_[index & (capacity_ - 1)]; }
  WEFT_INLINE_IF_OPTIMIZED void PushUnchecked(std::uint32_t top, SpawnEntry entry) {
    GetSlot(top) = entry;
    top_.store(top + 1, std::memory_order_relaxed);
  }
  void Grow();
  void SetCapacity(std::uint32_t capacity);

  SpawnEntry* entries_ = nullptr;
  std::uint32_t capacity_ = 0;  // 0 or a power of two.
  Atomic<std::uint32_t> top_{0};
  Atomic<std::uint32_t> bottom_{0};
  Atomic<std::uint32_t> floor_{0};  // Never below `bottom_`. A join may leave it above `top_`.
  Atomic<std::uint32_t> generation_{0};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_SPAWN_STACK_H_
