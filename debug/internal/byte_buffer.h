#ifndef WEFT_DEBUG_INTERNAL_BYTE_BUFFER_H_
#define WEFT_DEBUG_INTERNAL_BYTE_BUFFER_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "weft/base/arena.h"

namespace weft::internal {

// A growable string for code that must not call malloc. Its data is page-aligned.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(const ByteBuffer&) = delete;
  ByteBuffer& operator=(const ByteBuffer&) = delete;
  ~ByteBuffer() {
    if (data_ != nullptr) UnmapPages(data_, capacity_);
  }

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }

  // Adds `size` bytes with unspecified values, and returns the first. It may move the data.
  char* Extend(std::size_t size) {
    if (size > capacity_ - size_) [[unlikely]] {
      const std::size_t capacity = std::bit_ceil(std::max(size_ + size, kMinCapacity));
      data_ = static_cast<char*>(RemapPages(data_, capacity_, capacity));
      capacity_ = capacity;
    }
    size_ += size;
    return data_ + size_ - size;
  }

  // `bytes` must not point into this buffer.
  void AppendBytes(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }

  // Appends strings and numbers, as absl::StrAppend does.
  template <class... Pieces>
  void Append(const Pieces&... pieces) {
    (AppendBytes(absl::AlphaNum(pieces).Piece()), ...);
  }

  // Keeps the first `size` bytes.
  void Truncate(std::size_t size) { size_ = size; }

 private:
  static constexpr std::size_t kMinCapacity = 4096;

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_BYTE_BUFFER_H_
