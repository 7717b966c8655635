#include "weft/gc/internal/stack_scanner.h"

#include <algorithm>

#include "weft/base/signal_context.h"
#include "weft/base/signal_stack.h"
#include "weft/gc/internal/background_work.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/stack/segment.h"

namespace weft::internal::heap {
namespace {

// The goroutines of a batch share one HeavyFence. A machine that needs to resume one of them waits
// for the whole batch.
constexpr std::size_t kBatchSize = 128;
// The free stack space that the caller needs in order to shrink other goroutines' stacks.
constexpr std::size_t kMinStackBytesToShrink = 16 << 10;
constexpr Nanos kBatchSuspendTimeout = 100 * kMillisecond;

// Returns the aligned words in [begin, end).
std::span<const Word> AsWords(const void* begin, const void* end) {
  const std::uintptr_t first = RoundUp(reinterpret_cast<std::uintptr_t>(begin), sizeof(Word));
  return {reinterpret_cast<const Word*>(first),
          (reinterpret_cast<std::uintptr_t>(end) - first) / sizeof(Word)};
}

// Includes the vector registers, because compilers also move pointers through them.
void VisitRegisters(const ucontext_t& context, StackScanner::Visitor visit) {
  const mcontext_t& registers = context.uc_mcontext;
#ifdef __x86_64__
  visit(AsWords(std::begin(registers.gregs), std::end(registers.gregs)), /*in_place=*/false);
  if (const auto* vectors = registers.fpregs) {
    visit(AsWords(std::begin(vectors->_xmm), std::end(vectors->_xmm)), /*in_place=*/false);
  }
#else
  visit(AsWords(&registers, &registers + 1), /*in_place=*/false);
#endif
}

// If the goroutine was suspended in a handler on the alternate signal stack, the kernel saved the
// goroutine's own registers on that stack, above the handler's frames.
void VisitSignalStack(const ucontext_t& context, StackScanner::Visitor visit) {
  const std::uintptr_t stack_pointer = SignalContext(context).sp();
  if (!IsOnStack(context.uc_stack, stack_pointer)) return;
  const auto* top =
      static_cast<const std::byte*>(context.uc_stack.ss_sp) + context.uc_stack.ss_size;
  visit(AsWords(reinterpret_cast<const void*>(stack_pointer - kRedZoneSize), top),
        /*in_place=*/false);
}

void VisitGoroutine(const Goroutine& goroutine, const StopPoint& point,
                    StackScanner::Visitor visit) {
  // A worker holds no Ptrs, and the stale words of an abandoned one would keep garbage forever.
  if (IsWorker(goroutine)) return;
  if (point.signal_context != nullptr) {
    VisitRegisters(*point.signal_context, visit);
    VisitSignalStack(*point.signal_context, visit);
  } else {
    visit(AsWords(&point.frame_pointer, &point.frame_pointer + 1), /*in_place=*/false);
  }
  ForEachLiveRange(goroutine, point, [&](const LiveRange& range) {
    const std::byte* const begin = range.bytes.data();
    visit(AsWords(begin, begin + range.bytes.size()), /*in_place=*/begin == range.address);
  });
}

bool HasStackSpaceToShrink() {
  const Goroutine* self = CurrentGoroutine();
  return self == nullptr || StackLeft(GetInnermostStack(*self)) >= kMinStackBytesToShrink;
}

}  // namespace

void StackScanner::VisitBatch(StopTheWorldLock& lock, Visitor visit) {
  if (!has_snapshot_) {
    unvisited_.truncate(0);
    ForEachGoroutineRecord([&](Goroutine& goroutine) { unvisited_.push_back(&goroutine); });
    has_snapshot_ = true;
  }
  const std::size_t count = std::min(kBatchSize, unvisited_.size());
  const bool shrink_stacks = shrink_stacks_ && HasStackSpaceToShrink();
  const bool visited_all = ForEachSuspended(
      lock, {unvisited_.end() - count, count}, MonotonicNow() + kBatchSuspendTimeout,
      [&](const Goroutine& goroutine, const StopPoint& point) {
        VisitGoroutine(goroutine, point, visit);
      },
      [&](std::span<Goroutine* const> parked) {
        if (shrink_stacks) ShrinkSuspendedStacks(parked);
      });
  if (visited_all) unvisited_.truncate(unvisited_.size() - count);
}

}  // namespace weft::internal::heap
