#include "weft/scheduler/internal/task/inherited_values.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/scheduler/internal/task/local_values.h"

namespace weft::internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local const InheritedValues* thread_values =
    nullptr;

const InheritedValues* InheritedValues::With(const InheritedValues* values, std::uint64_t key,
                                             std::shared_ptr<const void> value) {
  auto copy = std::make_unique<InheritedValues>();
  if (values != nullptr) {
    // The values of deleted keys are dropped, so that they do not accumulate.
    std::ranges::copy_if(
        values->entries_, std::back_inserter(copy->entries_), [&](const Entry& entry) {
          return entry.key != key &&
                 (values->entries_.size() < kMinPurgeThreshold || IsLocalKeyLive(entry.key));
        });
  }
  copy->entries_.push_back({key, std::move(value)});
  return copy.release();
}

const InheritedValues*& GetThreadInheritedValues() {
  thread_local const absl::Cleanup cleanup = [] {
    while (const InheritedValues* values = std::exchange(thread_values, nullptr)) {
      values->RemoveReference();
    }
  };
  return thread_values;
}

const InheritedValues* FindThreadInheritedValues() { return thread_values; }

}  // namespace weft::internal
