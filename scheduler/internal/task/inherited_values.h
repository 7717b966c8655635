#ifndef WEFT_SCHEDULER_INTERNAL_TASK_INHERITED_VALUES_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_INHERITED_VALUES_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft::internal {

// An immutable, reference-counted map of InheritedLocal values. A goroutine shares its parent's map
// until it sets a value, so inheritance costs one atomic increment.
class InheritedValues {
 public:
  // Returns a copy of `values`, which may be null, in which `key` has `value`.
  static const InheritedValues* With(const InheritedValues* values, std::uint64_t key,
                                     std::shared_ptr<const void> value);

  // Returns null if `key` has no value.
  const void* Find(std::uint64_t key) const {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    return found == entries_.end() ? nullptr : found->value.get();
  }

  void AddReference() const { reference_count_.fetch_add(1, std::memory_order_relaxed); }

  // It may run the values' destructors, so call it outside the runtime.
  void RemoveReference() const {
    if (reference_count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 private:
  struct Entry {
    std::uint64_t key;
    std::shared_ptr<const void> value;
  };

  mutable std::atomic<std::size_t> reference_count_{1};
  std::vector<Entry> entries_;
};

// The values of the calling plain thread.
const InheritedValues*& GetThreadInheritedValues();

// Returns them without initializing a thread-local variable, so it may be called inside the
// runtime.
const InheritedValues* FindThreadInheritedValues();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_INHERITED_VALUES_H_
