// An encoder of the Protocol Buffers wire format. A crash handler uses it, so unlike the libraries
// for that format it neither calls malloc nor throws.

#ifndef WEFT_DEBUG_INTERNAL_PROTO_WRITER_H_
#define WEFT_DEBUG_INTERNAL_PROTO_WRITER_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "weft/debug/internal/byte_buffer.h"

namespace weft::internal {

// Appends fields to a buffer. `field` is a field number.
class ProtoWriter {
 public:
  explicit ProtoWriter(ByteBuffer& buffer) : buffer_(buffer) {}

  // For the types int64, uint64, uint32, bool and enum.
  void WriteInteger(int field, std::uint64_t value) {
    WriteTag(field, kVarint);
    WriteVarint(value);
  }

  void WriteFixed64(int field, std::uint64_t value) {
    static_assert(std::endian::native == std::endian::little);
    WriteTag(field, kFixed64);
    std::memcpy(buffer_.Extend(sizeof value), &value, sizeof value);
  }

  void WriteString(int field, std::string_view value) {
    WriteTag(field, kLengthDelimited);
    WriteVarint(value.size());
    buffer_.AppendBytes(value);
  }

  // Writes a nested message that has the fields which `write_fields()` writes.
  template <class F>
  void WriteMessage(int field, F write_fields) {
    WriteTag(field, kLengthDelimited);
    buffer_.Extend(1);  // The length of most messages takes one byte.
    const std::size_t offset = buffer_.size();
    write_fields();
    const std::size_t length = buffer_.size() - offset;
    if (const std::size_t extra_size = GetVarintSize(length) - 1; extra_size != 0) {
      buffer_.Extend(extra_size);
      std::memmove(buffer_.data() + offset + extra_size, buffer_.data() + offset, length);
    }
    EncodeVarint(length, buffer_.data() + offset - 1);
  }

 private:
  enum WireType { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2 };

  static std::size_t GetVarintSize(std::uint64_t value) {
    return (std::bit_width(value | 1) + 6) / 7;
  }

  static void EncodeVarint(std::uint64_t value, char* output) {
    for (; value >= 0x80; value >>= 7) *output++ = static_cast<char>(value | 0x80);
    *output = static_cast<char>(value);
  }

  void WriteVarint(std::uint64_t value) {
    EncodeVarint(value, buffer_.Extend(GetVarintSize(value)));
  }
  void WriteTag(int field, WireType type) { WriteVarint((field << 3) | type); }

  ByteBuffer& buffer_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROTO_WRITER_H_
