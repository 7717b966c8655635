#include "weft/net/writer.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "weft/base/fatal.h"

namespace weft::net {

Writer::Writer(Writer&& other) noexcept
    : destination_(std::exchange(other.destination_, nullptr)),
      capacity_(other.capacity_),
      buffer_(std::exchange(other.buffer_, {})),
      has_failed_(other.has_failed_) {}

Writer& Writer::operator=(Writer&& other) noexcept {
  Writer replaced(std::move(other));
  std::swap(destination_, replaced.destination_);
  std::swap(capacity_, replaced.capacity_);
  std::swap(buffer_, replaced.buffer_);
  std::swap(has_failed_, replaced.has_failed_);
  return *this;
}

Writer::~Writer() {
  if (!has_failed_) Flush().IgnoreError();
}

absl::Status Writer::Flush(const Context& context) {
  std::size_t unused_count = 0;
  return buffer_.empty() ? absl::OkStatus() : WriteThrough(context, {}, unused_count);
}

absl::Status Writer::DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                             std::size_t& bytes_written) {
  if (destination_ == nullptr) {
    internal::Fatal("a net::Writer was used after it had been moved from");
  }
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  if (size > capacity_ - buffer_.size()) return WriteThrough(context, parts, bytes_written);
  for (const std::string_view part : parts) buffer_ += part;
  bytes_written = size;
  return absl::OkStatus();
}

absl::Status Writer::WriteThrough(const Context& context, absl::Span<const std::string_view> parts,
                                  std::size_t& bytes_written) {
  absl::InlinedVector<std::string_view, 8> all_parts;
  if (!buffer_.empty()) all_parts.push_back(buffer_);
  all_parts.insert(all_parts.end(), parts.begin(), parts.end());
  std::size_t total_size = 0;
  absl::Status status = destination_->WriteV(context, all_parts, &total_size);
  const std::size_t flushed_size = std::min(total_size, buffer_.size());
  buffer_.erase(0, flushed_size);
  bytes_written = total_size - flushed_size;
  has_failed_ = !status.ok();
  return status;
}

}  // namespace weft::net
