#include "weft/net/stream.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/net/internal/kernel_copier.h"

namespace weft::net {
namespace {

constexpr std::size_t kMinReadAllBufferSize = 512;
constexpr std::size_t kCopyBufferSize = 32 << 10;

}  // namespace

absl::StatusOr<std::string> InputStream::ReadAll(const Context& context, std::size_t max_size) {
  std::string bytes;
  for (std::size_t total_size = 0; total_size <= max_size;) {
    if (total_size == bytes.size()) {
      // One byte more than `max_size` shows whether the stream is longer.
      bytes.resize(std::min(std::max(2 * total_size, kMinReadAllBufferSize), max_size) + 1);
    }
    const absl::StatusOr<std::size_t> size = DoRead(context, std::span(bytes).subspan(total_size));
    if (!size.ok()) return size.status();
    if (*size == 0) {
      bytes.resize(total_size);
      return bytes;
    }
    total_size += *size;
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "read from ", GetSourceName(), ": the stream is longer than ", max_size, " bytes"));
}

absl::Status InputStream::DoReadFull(const Context& context, std::span<char> buffer,
                                     std::size_t& bytes_read) {
  while (bytes_read < buffer.size()) {
    const absl::StatusOr<std::size_t> size = DoRead(context, buffer.subspan(bytes_read));
    if (!size.ok()) return size.status();
    if (*size == 0) {
      return absl::OutOfRangeError(absl::StrCat("read from ", GetSourceName(), ": end of stream"));
    }
    bytes_read += *size;
  }
  return absl::OkStatus();
}

std::string Stream::GetSourceName() const {
  std::string address = remote_address();
  if (address.empty()) return InputStream::GetSourceName();
  return address;
}

std::unique_ptr<Stream> AnyStream::Release() && {
  if (stream_ == nullptr) internal::Fatal("a null pointer was passed as a net::AnyStream");
  return std::move(stream_);
}

absl::Status Copy(OutputStream& destination, InputStream& source, std::size_t* bytes_copied) {
  return Copy(Context::Background(), destination, source, bytes_copied);
}

absl::Status Copy(const Context& context, OutputStream& destination, InputStream& source,
                  std::size_t* bytes_copied) {
  std::size_t unused_count = 0;
  std::size_t& total_size = bytes_copied == nullptr ? unused_count : (*bytes_copied = 0);
  const auto buffer = std::make_unique_for_overwrite<char[]>(kCopyBufferSize);
  internal::KernelCopier kernel_copier(context, destination, source);
  for (;;) {
    const absl::StatusOr<std::size_t> size = source.Read(context, {buffer.get(), kCopyBufferSize});
    if (size.value_or(0) == 0) return size.status();
    std::size_t bytes_written = 0;
    absl::Status status = destination.Write(context, {buffer.get(), *size}, &bytes_written);
    total_size += bytes_written;
    // A full buffer indicates bulk data. Small messages take fewer system calls through the buffer.
    if (status.ok() && *size == kCopyBufferSize) status = kernel_copier.CopyAvailable(total_size);
    if (!status.ok()) return status;
  }
}

}  // namespace weft::net
