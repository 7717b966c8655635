#include "weft/gc/control.h"

#include <array>
#include <cstring>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/gc/internal/background_work.h"
#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/pause.h"
#include "weft/gc/internal/write_barrier.h"

namespace weft::gc {
namespace {

namespace heap = internal::heap;
using internal::Fatal;

constexpr std::size_t kMinMemoryLimit = 1 << 20;

void CheckCanWait(const char* function_name) {
  if (!heap::CanWait()) {
    Fatal("gc::%s was called in a StopTheWorld callback, which cannot wait", function_name);
  }
}

void CheckMode(Mode mode) {
  if (mode < Mode::kBackground || mode > Mode::kForceBlock) {
    Fatal("%d is not a gc::Mode", std::to_underlying(mode));
  }
}

// Zeroes the stack below the caller's frame. Earlier calls left stale pointers there, and the
// collector's frames, which are scanned, would not overwrite all of them.
[[gnu::noinline, gnu::no_sanitize_address]] void ClearUnusedStack() {
  std::array<std::byte, 4 << 10> stack_area;
  explicit_bzero(stack_area.data(), stack_area.size());
}

}  // namespace

void Collect(Mode mode) {
  CheckCanWait("Collect");
  CheckMode(mode);
  ClearUnusedStack();
  heap::GetHeap().collector.Collect(mode);
}

void AwaitDestructors() {
  CheckCanWait("AwaitDestructors");
  heap::GetHeap().destructors.WaitForPending(kNever);
}

void ReleaseMemory() {
  CheckCanWait("ReleaseMemory");
  Collect();
  // The first call makes every free page cold, and the second releases them.
  heap::ReleaseColdPages(heap::GetHeap());
  heap::ReleaseColdPages(heap::GetHeap());
}

void Configure(const Settings& settings) {
  if (settings.growth_percent < Settings::kOff) {
    Fatal("gc::Settings::growth_percent is %d; it must be 0 or more, or gc::Settings::kOff",
          settings.growth_percent);
  }
  if (settings.memory_limit < kMinMemoryLimit) {
    Fatal("gc::Settings::memory_limit is %zu bytes; it must be at least 1 MiB",
          settings.memory_limit);
  }
  if (settings.force_period <= Duration::zero()) {
    Fatal("gc::Settings::force_period is %ld ns; it must be positive",
          settings.force_period.count());
  }
  CheckMode(settings.mode);
  heap::Heap& state = heap::GetHeap();
  const internal::RuntimeScope scope(internal::CallKind::kKeepsThread);
  state.pacer.Configure(settings);
  state.spans.set_page_limit(settings.memory_limit / heap::kPageBytes);
  if (settings.verify) {
    heap::write_barrier.flags.fetch_or(heap::WriteBarrier::kVerify);
  } else {
    heap::write_barrier.flags.fetch_and(~heap::WriteBarrier::kVerify);
  }
}

Settings GetSettings() { return heap::GetSettings(heap::GetHeap()); }

Stats ReadStats() {
  heap::Heap& state = heap::GetHeap();
  Stats stats;
  state.pause_log.FillStats(stats);
  const heap::ScopedAllocationCache scope(state.caches);
  stats.cycles = state.collector.marked_cycle();
  state.pacer.FillStats(stats);
  stats.span_bytes = state.spans.used_pages() * heap::kPageBytes;
  stats.idle_bytes = state.spans.GetIdlePageCount() * heap::kPageBytes;
  stats.destructors_run = state.destructors.finished_count();
  stats.destructors_queued = state.destructors.queued_count();
  return stats;
}

}  // namespace weft::gc
