#ifndef WEFT_DEBUG_INTERNAL_PROFILE_SAMPLE_TABLE_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_SAMPLE_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/base/clock.h"
#include "weft/base/page_vector.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/string_table.h"

namespace weft::internal {

// What distinguishes the samples of a profile.
struct SampleKey {
  std::span<const std::uintptr_t> stack{};  // Return addresses, innermost first.
  LabelSet labels{};
  // String literals, or null. They become the labels "goroutine_state" and "wait_reason".
  const char* state = nullptr;
  const char* wait_reason = nullptr;
};

struct SampleValue {
  std::int64_t count = 0;
  Nanos duration = 0;
};

// Accumulates a value for each distinct key. It does not call malloc, and is not thread-safe.
class SampleTable {
 public:
  // Once the keys take `max_bytes`, new keys lose their labels; at twice that, also their stacks.
  explicit SampleTable(std::size_t max_bytes = 64 << 20) : max_bytes_(max_bytes) {}

  std::uint32_t size() const { return values_.size(); }

  // Returns the index of `key`, which may be a result of GetKey.
  std::uint32_t Intern(SampleKey key);

  // The results are valid until a key is added.
  SampleKey GetKey(std::uint32_t index) const;
  SampleValue& GetValue(std::uint32_t index) const { return values_[index]; }

  void Add(const SampleKey& key, SampleValue value);

 private:
  // The result is valid until the next call.
  std::string_view Serialize(const SampleKey& key);

  const std::size_t max_bytes_;
  StringTable keys_;
  PageVector<SampleValue> values_;
  ByteBuffer scratch_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_SAMPLE_TABLE_H_
