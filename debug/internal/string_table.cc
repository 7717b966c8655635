#include "weft/debug/internal/string_table.h"

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/hash/hash.h"

namespace weft::internal {

// Keys are odd, so that none is 0. Strings with equal hashes get consecutive keys.
std::uint64_t StringTable::FindKey(std::string_view text) const {
  for (std::uint64_t key = absl::HashOf(text) | 1;; key += 2) {
    const std::uint32_t* index = indexes_.Find(key);
    if (index == nullptr || (*this)[*index] == text) return key;
  }
}

std::optional<std::uint32_t> StringTable::Find(std::string_view text) const {
  const std::uint32_t* index = indexes_.Find(FindKey(text));
  return index == nullptr ? std::nullopt : std::optional(*index);
}

std::uint32_t StringTable::Intern(std::string_view text) {
  const std::uint64_t key = FindKey(text);
  if (const std::uint32_t* index = indexes_.Find(key)) return *index;
  bytes_.AppendBytes(text);
  end_offsets_.push_back(bytes_.size());
  return indexes_[key] = size() - 1;
}

}  // namespace weft::internal
