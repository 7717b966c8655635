#ifndef WEFT_SCHEDULER_INTERNAL_TASK_GOROUTINE_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_GOROUTINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/record_pool.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/timer_entry.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/stack/context.h"
#include "weft/stack/packer.h"
#include "weft/stack/stack.h"

namespace weft::internal {

class InheritedValues;
struct GoroutineColdData;
struct Machine;

// The thread-local variables that belong to every goroutine. The first two fields have the layout
// of
// __cxa_eh_globals in the Itanium ABI, and `saved_errno` occupies its padding.
struct SavedThreadLocals {
  void* caught_exceptions = nullptr;
  unsigned int uncaught_exception_count = 0;
  int saved_errno = 0;
};

// Go's G. Records are reused and never unmapped, so a stale pointer to one is safe to read. Any
// field of a dead record may become zero; see RecordPool::Trim.
//
// Unless its comment says otherwise, a field belongs to the thread that runs, has claimed or has
// dequeued the goroutine.
struct alignas(kCacheLineSize) Goroutine : Sleeper {
  static constexpr std::size_t kClosureSize = 56;
  static constexpr std::size_t kClosureAlignment = 8;

  // Invokes the closure.
  using Entry = void (*)(Goroutine& self);

  // Bits of `slow_path_flags`. Each prevents a direct switch to the goroutine.
  static constexpr std::uint8_t kLockedToThread = 1U << 0;        // Only `machine` may run it.
  static constexpr std::uint8_t kScan = 1U << 1;                  // See suspend_parked.h.
  static constexpr std::uint8_t kPacked = 1U << 2;                // Its frames are in `packed`.
  static constexpr std::uint8_t kWakeSampled = 1U << 3;           // See core/wake.cc.
  static constexpr std::uint8_t kLatencySampled = 1U << 4;        // Sampled for the statistics.
  static constexpr std::uint8_t kDisarmed = 1U << 5;              // See state/arming_allocator.h.
  static constexpr std::uint8_t kExcludedFromCoreDump = 1U << 6;  // Its unused stack pages are.

  // `wait_stamp` has the time in units of 2^28 ns, shifted left by one. Its low bit is set once the
  // scavenger has reclaimed the stack.
  static constexpr int kWaitStampShift = 28;

  static constexpr int kBoostShift = 4;
  static constexpr int kMaxBoost = 15;

  Goroutine() {}  // NOLINT(modernize-use-equals-default): the closure stays uninitialized

  Status status() const { return status_.load(std::memory_order_acquire); }

  // Makes every status transition. The surrounding protocols guarantee a single writer, so there is
  // no compare-and-swap.
  WEFT_ALWAYS_INLINE void SetStatus(Status new_status) {
    WEFT_DCHECK(IsLegalTransition(status(), new_status));
    status_.store(new_status, std::memory_order_release);
  }

  // Returns whether it has started, has not ended and belongs to the current runtime.
  bool IsAlive() const { return status() > Status::kIdle && !abandoned(); }

  bool has_run() const { return has_stack.load(std::memory_order_relaxed); }

  // Returns whether any of `flags` is set.
  bool HasFlags(std::uint8_t flags) const {
    return (slow_path_flags.load(std::memory_order_acquire) & flags) != 0;
  }
  void SetFlags(std::uint8_t flags) { slow_path_flags.fetch_or(flags, std::memory_order_acq_rel); }
  void ClearFlags(std::uint8_t flags) {
    slow_path_flags.fetch_and(~flags, std::memory_order_acq_rel);
  }

  // Any thread may read these. A goroutine has class kWoken while it has boost; core/wake.cc says
  // how that passes between goroutines.
  std::uint8_t level_and_boost() const { return level_and_boost_.load(std::memory_order_relaxed); }
  Level level() const { return level_and_boost() & ((1U << kBoostShift) - 1); }
  int boost() const { return level_and_boost() >> kBoostShift; }
  void SetLevel(Level level, int boost = 0) {
    level_and_boost_.store(level | (boost << kBoostShift), std::memory_order_relaxed);
  }

  // Returns when the scavenger first saw the current wait, to a quarter of a second, or 0.
  Nanos GetWaitStartTime() const {
    return Nanos{wait_stamp.load(std::memory_order_relaxed) >> 1} << kWaitStampShift;
  }

  // Returns the storage for the timer of a wait with a deadline.
  WaitTimer* wait_timer() { return moving_closure ? spare_timer : &timer; }

  // These prefetch the cache lines that running or spawning the goroutine writes. They omit the
  // first line, which only a wait uses.
  void PrefetchForRun() const {
    PrefetchForWrite(&context);
    PrefetchForWrite(&stack);
  }
  void PrefetchForReuse() const {
    PrefetchForRun();
    PrefetchForWrite(&id);
  }
  void PrefetchFrames() const {
    if (const std::byte* frames = context.stack_pointer.load(std::memory_order_relaxed)) {
      for (std::size_t line = 0; line < 3; ++line)
        PrefetchForWrite(frames + (line * kCacheLineSize));
    }
  }

  // A context switch touches only this cache line and the previous one.
  alignas(kCacheLineSize) ExecutionContext context;
  SavedThreadLocals thread_locals;
  // Zeroed when a wait begins, and set by the scavenger when it first sees the wait.
  Atomic<std::uint32_t> wait_stamp{0};
  // With kWakeSampled or kLatencySampled: when it became runnable. See core/wake.cc for the unit.
  std::uint32_t runnable_time = 0;
  Atomic<std::uint8_t> slow_path_flags{0};  // Any thread may change it, by read-modify-write.
  Atomic<WaitReason> wait_reason{};
  // True if the current wait has no waiter and no value slot on the goroutine's stack.
  Atomic<bool> waits_off_stack{false};
  std::uint8_t wake_idle_score = 0;  // See core/wake.cc.
  Atomic<bool> has_stack{false};
  bool private_stack : 1 = false;
  bool has_private_limit : 1 = false;  // Its stack limit is the default for a private stack.
  bool is_called : 1 = false;          // Its joiner started it; see extension/join.h.
  bool moving_closure : 1 = false;     // See ScopedSpareTimer.

 private:
  Atomic<Status> status_{Status::kDead};
  Atomic<std::uint8_t> level_and_boost_{kDefaultLevel};

 public:
  alignas(kCacheLineSize) Stack stack;  // Empty until the goroutine first runs.
  union {
    Entry entry = nullptr;
    WaitTimer* spare_timer;  // While `moving_closure` is true.
  };
  GoroutineColdData* cold_data = nullptr;  // Changed only inside the runtime.
  const InheritedValues* inherited =
      nullptr;  // Holds a reference. Changed only inside the runtime.
  union {
    alignas(kClosureAlignment) std::byte closure[kClosureSize];  // Until the goroutine starts.
    WaitTimer timer;                                             // During a wait with a deadline.
  };

  // Running a goroutine with a small closure does not touch the last cache line, so that line stays
  // with the CPU that spawns goroutines.
  union {
    Machine* machine = nullptr;  // With kLockedToThread.
    PackedStack packed;          // With kPacked; see stacks/live_stack.h.
  };
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;  // 0 if a plain thread started it.
  const void* start_site = nullptr;
};

static_assert(kSanitized || sizeof(Goroutine) == 4 * kCacheLineSize,
              "the record is part of each goroutine's memory cost");

using GoroutinePool = RecordPool<Goroutine>;

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_GOROUTINE_H_
