#include "weft/debug/internal/profile/sample_table.h"

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "weft/base/platform.h"
#include "weft/debug/internal/label_set.h"

namespace weft::internal {
namespace {

// A serialized key is this header, the stack, the labels, and padding that aligns the next key.
struct KeyHeader {
  const char* state;
  const char* wait_reason;
  std::uint32_t frame_count;
  std::uint32_t labels_size;
};

}  // namespace

std::string_view SampleTable::Serialize(const SampleKey& key) {
  const KeyHeader header = {.state = key.state,
                            .wait_reason = key.wait_reason,
                            .frame_count = static_cast<std::uint32_t>(key.stack.size()),
                            .labels_size = static_cast<std::uint32_t>(key.labels.encoded().size())};
  scratch_.Truncate(0);
  std::memcpy(scratch_.Extend(sizeof header), &header, sizeof header);
  scratch_.AppendBytes({reinterpret_cast<const char*>(key.stack.data()), key.stack.size_bytes()});
  scratch_.AppendBytes(key.labels.encoded());
  const std::size_t padding_size = RoundUp(scratch_.size(), alignof(KeyHeader)) - scratch_.size();
  std::memset(scratch_.Extend(padding_size), 0, padding_size);
  return scratch_.view();
}

std::uint32_t SampleTable::Intern(SampleKey key) {
  if (keys_.total_bytes() >= max_bytes_) {
    if (const std::optional<std::uint32_t> index = keys_.Find(Serialize(key))) return *index;
    key.labels = {};
  }
  if (keys_.total_bytes() >= 2 * max_bytes_) {
    if (const std::optional<std::uint32_t> index = keys_.Find(Serialize(key))) return *index;
    key.stack = {};
  }
  const std::uint32_t index = keys_.Intern(Serialize(key));
  if (index == values_.size()) values_.push_back({});
  return index;
}

SampleKey SampleTable::GetKey(std::uint32_t index) const {
  const auto* header = reinterpret_cast<const KeyHeader*>(keys_[index].data());
  const auto* frames = reinterpret_cast<const std::uintptr_t*>(header + 1);
  const auto* labels = reinterpret_cast<const char*>(frames + header->frame_count);
  return {.stack = {frames, header->frame_count},
          .labels = LabelSet({labels, header->labels_size}),
          .state = header->state,
          .wait_reason = header->wait_reason};
}

void SampleTable::Add(const SampleKey& key, SampleValue value) {
  SampleValue& total = GetValue(Intern(key));
  total.count += value.count;
  total.duration += value.duration;
}

}  // namespace weft::internal
