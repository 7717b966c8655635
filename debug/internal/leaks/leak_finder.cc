// Supplies the roots of a WaitGraph: all memory except the runtime's own stacks and records, which
// have many stale pointers. Of those it reads only the parts that are in use.

#include "weft/debug/internal/leaks/leak_finder.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/base/page_vector.h"
#include "weft/base/sanitizer.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/leaks/process_memory.h"
#include "weft/debug/internal/leaks/thread_pause.h"
#include "weft/debug/internal/leaks/wait_graph.h"
#include "weft/debug/internal/threads.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"
#include "weft/stack/allocator.h"

namespace weft::internal {
namespace {

constexpr std::size_t kLeakBatchSize = 256;

// More than the search uses, and less than any thread's stack has free.
constexpr std::size_t kSearchStackBytes = 12 << 10;

// Creating a Status allocates, so that is left until the world has restarted.
struct SearchError {
  const char* message = nullptr;  // Null on success.
  int error_number = 0;
  pid_t thread_id = 0;
};

constexpr char kProcError[] = "cannot read the process's memory through /proc";
constexpr SearchError kStopError = {.message = "a goroutine did not stop"};

std::span<const std::uintptr_t> ToWords(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const std::uintptr_t*>(bytes.data()),
          bytes.size() / sizeof(std::uintptr_t)};
}

template <class F>
void ForEachBatch(PageVector<Goroutine*>& goroutines, F visit) {
  for (std::span<Goroutine*> remaining = goroutines; !remaining.empty();) {
    const std::size_t size = std::min(remaining.size(), kLeakBatchSize);
    visit(remaining.first(size));
    remaining = remaining.subspan(size);
  }
}

class LeakSearch {
 public:
  LeakSearch(BestEffortWorldStop& stop, StackAllocator& stack_allocator, const void* stack_pointer)
      : stop_(stop),
        stack_allocator_(stack_allocator),
        stack_pointer_(static_cast<const std::byte*>(stack_pointer)) {}

  SearchError Run(PageVector<Goroutine*>& leaked) {
    // This takes a lock that a paused thread may hold.
    stack_allocator_.ForEachMapping([&](std::span<const std::byte> mapping) {
      memory_.Exclude(mapping.data(), mapping.size());
    });

    ScopedThreadPause pause;
    if (!pause.PauseAll(BestEffortWorldStop::kTimeout)) {
      if (pause.straggler_id() == 0) return {.message = kProcError, .error_number = errno};
      return {.message = "did not stop; it must not block SIGPROF",
              .thread_id = pause.straggler_id()};
    }
    if (!memory_.Open()) return {.message = kProcError, .error_number = errno};
    ForEachRuntimeThread(
        [&](const RuntimeThread& thread) { memory_.ExcludeFramesBelow(thread.stack_top); });
    if (self_ == nullptr) memory_.Exclude(stack_pointer_ - kSearchStackBytes, kSearchStackBytes);
    ListGoroutines();

    if (!ForEachOtherGoroutine([&](Goroutine& goroutine, const StopPoint& point) {
          graph_.AddIfCandidate(goroutine, point);
        })) {
      return kStopError;
    }
    memory_.SortExclusions();
    graph_.FindChannels();
    memory_.SortExclusions();

    if (!MarkFromGoroutines()) return kStopError;
    if (graph_.has_unmarked_candidate() &&
        !memory_.Scan([&](std::span<const std::uintptr_t> words) { graph_.MarkFrom(words); })) {
      return {.message = kProcError, .error_number = errno};
    }
    graph_.GetLeaked(leaked);
    return {};
  }

 private:
  // It includes the goroutines that earlier runtimes abandoned, whose frames may still be in use.
  void ListGoroutines() {
    ForEachGoroutineRecord([&](Goroutine& goroutine) {
      memory_.Exclude(&goroutine, sizeof goroutine);
      if (goroutine.status() != Status::kDead && &goroutine != self_) {
        others_.push_back(&goroutine);
      }
    });
    for (const Goroutine* goroutine : others_) ExcludeStack(*goroutine);
    if (self_ != nullptr) ExcludeStack(*self_);
  }

  void ExcludeStack(const Goroutine& goroutine) {
    if (goroutine.has_run()) memory_.Exclude(goroutine.stack.bottom(), goroutine.stack.size);
  }

  // Visits those that have frames. Returns false if one could not be suspended.
  bool ForEachOtherGoroutine(absl::FunctionRef<void(Goroutine&, const StopPoint&)> visit) {
    bool ok = true;
    ForEachBatch(others_, [&](std::span<Goroutine*> batch) {
      const Nanos deadline = MonotonicNow() + BestEffortWorldStop::kTimeout;
      ok = ok && ForEachSuspended(stop_, batch, deadline, visit);
    });
    return ok;
  }

  // The registers of a goroutine that a signal has stopped are on its thread's signal stack, which
  // the scan of memory covers.
  bool MarkFromGoroutines() {
    if (self_ != nullptr) {
      ForEachLiveRange(*self_, {.stack_pointer = stack_pointer_}, [&](const LiveRange& range) {
        const bool is_innermost =
            stack_pointer_ >= range.address && stack_pointer_ < range.address + range.bytes.size();
        graph_.MarkFrom(
            ToWords(range.bytes.subspan(is_innermost ? stack_pointer_ - range.address : 0)));
      });
    }
    for (const Goroutine* goroutine : others_) {
      if (!graph_.IsCandidate(*goroutine)) MarkFromRecord(*goroutine);
    }
    return ForEachOtherGoroutine([&](const Goroutine& goroutine, const StopPoint& point) {
      if (graph_.IsCandidate(goroutine)) return;
      MarkFromWord(reinterpret_cast<std::uintptr_t>(point.frame_pointer));
      ForEachLiveRange(goroutine, point,
                       [&](const LiveRange& range) { graph_.MarkFrom(ToWords(range.bytes)); });
    });
  }

  // A record holds the closure until the goroutine has moved it, and a word that is being sent.
  void MarkFromRecord(const Goroutine& goroutine) {
    if (goroutine.status() != Status::kWaiting || goroutine.moving_closure) {
      graph_.MarkFrom(ToWords(goroutine.closure));
    }
    const WaitReason reason = goroutine.wait_reason.load(std::memory_order_relaxed);
    if (reason == WaitReason::kChanSend || reason == WaitReason::kChanReceive) {
      MarkFromWord(goroutine.waiter.value);
    }
  }

  void MarkFromWord(std::uintptr_t word) { graph_.MarkFrom({&word, 1}); }

  BestEffortWorldStop& stop_;
  StackAllocator& stack_allocator_;
  const std::byte* const stack_pointer_;
  const Goroutine* const self_ = CurrentGoroutine();
  PageVector<Goroutine*> others_;
  ProcessMemory memory_;
  WaitGraph graph_{memory_};
};

SearchError SearchWithWorldStopped(GoroutineSnapshot& snapshot, const void* stack_pointer) {
  StackAllocator& stack_allocator = GetSchedulerComponents().stack_allocator;
  BestEffortWorldStop stop(StopMode::kAnywhere);
  if (!stop.runtime_alive()) return {};
  if (!stop.world_stopped()) return kStopError;
  const RawRuntimeScope scope;
  PageVector<Goroutine*> leaked;
  const SearchError error = LeakSearch(stop, stack_allocator, stack_pointer).Run(leaked);
  ForEachBatch(leaked, [&](std::span<Goroutine*> batch) {
    snapshot.AddParked(batch, /*is_quiescent=*/true);
  });
  return error;
}

}  // namespace

absl::Status AddLeakedGoroutines(GoroutineSnapshot& snapshot, const void* stack_pointer) {
  // A sanitizer maps terabytes of shadow memory, moves variables off the stack, and defers signals.
  if (kSanitized) return absl::UnimplementedError("leak detection does not work under a sanitizer");
  const SearchError error = SearchWithWorldStopped(snapshot, stack_pointer);
  if (error.message == nullptr) return absl::OkStatus();
  if (error.error_number != 0) return absl::ErrnoToStatus(error.error_number, error.message);
  return absl::UnavailableError(absl::StrCat(
      "cannot search for leaks: ",
      error.thread_id == 0 ? "" : absl::StrCat("thread ", error.thread_id, " "), error.message));
}

}  // namespace weft::internal
