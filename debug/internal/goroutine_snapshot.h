#ifndef WEFT_DEBUG_INTERNAL_GOROUTINE_SNAPSHOT_H_
#define WEFT_DEBUG_INTERNAL_GOROUTINE_SNAPSHOT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "weft/base/clock.h"
#include "weft/base/page_vector.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/label_set.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {

// A copy of everything that a dump shows, so that the goroutines can resume before the dump is
// formatted. It does not call malloc.
class GoroutineSnapshot {
 public:
  // Goroutines with equal keys are shown as one group.
  struct GroupKey {
    Status status = Status::kRunning;
    const char* state = "";  // The name of its wait reason, or else of `status`.
    bool has_run = true;
    bool is_locked_to_thread = false;
    bool is_packed = false;
    const void* start_site = nullptr;
    Backtrace stack;  // Empty if the stack could not be read.
  };

  // The data of one goroutine.
  struct Entry {
    std::uint64_t id = 0;
    std::uint64_t parent_id = 0;
    std::uint64_t mutex_holder_id = 0;  // The holder of the Mutex that it waits for, or 0.
    Nanos min_wait_duration = 0;
    std::size_t key_hash = 0;
    std::size_t key_index = 0;
    std::size_t name_offset = 0;
    std::size_t name_size = 0;
    std::size_t labels_size = 0;  // The labels follow the name.
  };

  // Stops the world and adds every goroutine. The caller's stack starts at the frame that contains
  // `return_address`.
  void AddAllGoroutines(const void* return_address);

  // Adds the calling goroutine, whose backtrace is `stack`.
  void AddCaller(const Goroutine& self, const Backtrace& stack);

  // Adds every goroutine except the calling one.
  void AddOtherGoroutines(BestEffortWorldStop& stop);

  // Adds and reorders `goroutines`. `is_quiescent` promises that none of them starts or ends during
  // the call. The caller must not be preempted or stopped.
  void AddParked(std::span<Goroutine*> goroutines, bool is_quiescent);

  std::span<Entry> entries() const { return entries_; }
  const GroupKey& GetGroupKey(const Entry& entry) const { return keys_[entry.key_index]; }
  std::string_view GetGoroutineName(const Entry& entry) const {
    return {names_.begin() + entry.name_offset, entry.name_size};
  }
  LabelSet GetLabels(const Entry& entry) const {
    return LabelSet({names_.begin() + entry.name_offset + entry.name_size, entry.labels_size});
  }

 private:
  struct CachedKey {
    static constexpr std::size_t kNoIndex = SIZE_MAX;

    std::size_t hash = 0;
    std::size_t index = kNoIndex;
  };

  // Unless `is_suspended`, it copies only the fields that may be read while `goroutine` runs.
  Entry& AddEntry(const Goroutine& goroutine, const GroupKey& key, bool is_suspended);

  // Returns the index in `keys_` of a copy of `key`.
  std::size_t InternKey(const GroupKey& key, std::size_t hash);

  const Nanos capture_time_ = MonotonicNow();
  PageVector<Entry> entries_;
  PageVector<GroupKey> keys_;
  PageVector<char> names_;
  PageVector<CachedKey> key_cache_;  // Direct-mapped by hash.
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_GOROUTINE_SNAPSHOT_H_
