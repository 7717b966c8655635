#include "weft/debug/internal/goroutine_snapshot.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "weft/base/backoff.h"
#include "weft/base/sanitizer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/sync/mutex.h"

namespace weft::internal {
namespace {

using GroupKey = GoroutineSnapshot::GroupKey;

// Suspending a batch of goroutines costs one HeavyFence.
constexpr std::size_t kSuspendBatchSize = 256;
constexpr std::size_t kKeyCacheSize = 1024;
constexpr std::size_t kMaxNameSize = 1024;

GroupKey MakeGroupKey(const Goroutine& goroutine, const Backtrace& stack) {
  const Status status = goroutine.status();
  const bool is_waiting = status == Status::kWaiting;
  return {.status = status,
          .state = is_waiting ? ToString(goroutine.wait_reason.load(std::memory_order_relaxed))
                              : ToString(status),
          .has_run = goroutine.has_run(),
          .is_locked_to_thread = is_waiting && goroutine.HasFlags(Goroutine::kLockedToThread),
          .is_packed = goroutine.HasFlags(Goroutine::kPacked),
          .start_site = goroutine.start_site,
          .stack = stack};
}

std::size_t HashGroupKey(const GroupKey& key) {
  return absl::HashOf(static_cast<const void*>(key.state), key.has_run, key.is_locked_to_thread,
                      key.is_packed, key.start_site, key.stack.elided_count(),
                      absl::MakeConstSpan(key.stack.frames().data(), key.stack.frames().size()));
}

bool HasSavedContext(const Goroutine* goroutine) { return goroutine->context.suspended(); }

}  // namespace

void GoroutineSnapshot::AddAllGoroutines(const void* return_address) {
  const Backtrace caller_stack = Backtrace::CaptureCaller(return_address);
  const ScopedTsanIgnoreAccesses tsan_ignore;
  BestEffortWorldStop stop(StopMode::kAnywhere);
  if (const Goroutine* self = CurrentGoroutine()) AddCaller(*self, caller_stack);
  AddOtherGoroutines(stop);
}

void GoroutineSnapshot::AddCaller(const Goroutine& self, const Backtrace& stack) {
  AddEntry(self, MakeGroupKey(self, stack), /*is_suspended=*/true);
}

void GoroutineSnapshot::AddOtherGoroutines(BestEffortWorldStop& stop) {
  if (!stop.runtime_alive()) return;
  PageVector<const Goroutine*> visited;
  visited.push_back(CurrentGoroutine());
  stop.ForEachGoroutineOnThread(
      BestEffortWorldStop::kTimeout, [&](const StoppedGoroutine& stopped) {
        const Goroutine& goroutine = stopped.goroutine;
        GroupKey key =
            MakeGroupKey(goroutine, Backtrace::CaptureStopped(goroutine, stopped.stop_point));
        if (stopped.in_blocking_call) {
          key.status = Status::kSyscall;
          key.state = ToString(key.status);
        }
        AddEntry(goroutine, key, /*is_suspended=*/true);
        visited.push_back(&goroutine);
      });
  std::ranges::sort(visited);

  std::array<Goroutine*, kSuspendBatchSize> batch;
  std::size_t batch_size = 0;
  const auto flush_batch = [&] {
    AddParked(std::span(batch).first(std::exchange(batch_size, 0)), stop.world_stopped());
  };
  ForEachGoroutineRecord([&](Goroutine& goroutine) {
    if (!goroutine.IsAlive() || std::ranges::binary_search(visited, &goroutine)) return;
    batch[batch_size++] = &goroutine;
    if (batch_size == batch.size()) flush_batch();
  });
  flush_batch();
}

void GoroutineSnapshot::AddParked(std::span<Goroutine*> goroutines, bool is_quiescent) {
  const auto add_suspended = [&](std::span<Goroutine* const> suspended) {
    for (const Goroutine* goroutine : suspended) {
      Entry& entry =
          AddEntry(*goroutine, MakeGroupKey(*goroutine, Backtrace::CaptureParked(*goroutine)),
                   /*is_suspended=*/true);
      // If other goroutines run, holders read at different times could form a false cycle.
      if (is_quiescent) entry.mutex_holder_id = GetAwaitedMutexHolderId(*goroutine);
    }
  };
  PollUntil(MonotonicNow() + kSuspendTimeout, [&] {
    if (std::ranges::none_of(goroutines, HasSavedContext)) return true;
    goroutines = goroutines.subspan(WithParkedSuspended(goroutines, add_suspended));
    return goroutines.empty();
  });
  // The remaining goroutines have not started or could not be suspended, so they get no backtrace.
  for (const Goroutine* goroutine : goroutines) {
    if (goroutine->IsAlive()) AddEntry(*goroutine, MakeGroupKey(*goroutine, {}), is_quiescent);
  }
}

GoroutineSnapshot::Entry& GoroutineSnapshot::AddEntry(const Goroutine& goroutine,
                                                      const GroupKey& key, bool is_suspended) {
  const std::string_view name =
      std::string_view(is_suspended ? GetName(goroutine) : "").substr(0, kMaxNameSize);
  const std::string_view labels = is_suspended ? internal::GetLabels(&goroutine).encoded() : "";
  const Nanos wait_start_time =
      goroutine.status() == Status::kWaiting ? goroutine.GetWaitStartTime() : 0;
  const std::size_t hash = HashGroupKey(key);
  entries_.push_back(
      {.id = goroutine.id,
       .parent_id = goroutine.parent_id,
       .min_wait_duration = wait_start_time <= 0 ? 0 : capture_time_ - wait_start_time,
       .key_hash = hash,
       .key_index = InternKey(key, hash),
       .name_offset = names_.size(),
       .name_size = name.size(),
       .labels_size = labels.size()});
  for (const char character : name) names_.push_back(character);
  for (const char character : labels) names_.push_back(character);
  return entries_.back();
}

std::size_t GoroutineSnapshot::InternKey(const GroupKey& key, std::size_t hash) {
  while (key_cache_.size() < kKeyCacheSize) key_cache_.push_back({});
  CachedKey& cached = key_cache_[hash % kKeyCacheSize];
  if (cached.hash != hash || cached.index == CachedKey::kNoIndex) {
    cached = {.hash = hash, .index = keys_.size()};
    keys_.push_back(key);
  }
  return cached.index;
}

}  // namespace weft::internal
