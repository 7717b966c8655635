#ifndef WEFT_DEBUG_INTERNAL_STRING_TABLE_H_
#define WEFT_DEBUG_INTERNAL_STRING_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "weft/base/page_vector.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/id_map.h"

namespace weft::internal {

// Assigns consecutive indexes, from 0, to distinct strings. It does not call malloc. The strings
// are stored consecutively from a page-aligned address.
class StringTable {
 public:
  std::uint32_t size() const { return end_offsets_.size(); }
  std::size_t total_bytes() const { return bytes_.size(); }

  // The result is valid until a string is added.
  std::string_view operator[](std::uint32_t index) const {
    const std::size_t begin = index == 0 ? 0 : end_offsets_[index - 1];
    return bytes_.view().substr(begin, end_offsets_[index] - begin);
  }

  std::optional<std::uint32_t> Find(std::string_view text) const;

  // Returns the index of `text`, which it adds if that is absent.
  std::uint32_t Intern(std::string_view text);

 private:
  // Returns the key in `indexes_` that `text` has, or would get.
  std::uint64_t FindKey(std::string_view text) const;

  ByteBuffer bytes_;
  PageVector<std::size_t> end_offsets_;
  IdMap<std::uint32_t> indexes_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_STRING_TABLE_H_
