#ifndef WEFT_NET_WRITER_H_
#define WEFT_NET_WRITER_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net {

// A buffered writer for any stream, for use by one goroutine at a time. A Write that does not fit
// in the buffer is passed on together with the buffered bytes. After a failure, the bytes that
// earlier calls buffered and that were not written stay buffered, so Flush can be retried.
class Writer final : public OutputStream {
 public:
  static constexpr std::size_t kDefaultCapacity = 4096;

  // `destination` must outlive the writer, and must not be moved.
  explicit Writer(OutputStream& destination, std::size_t capacity = kDefaultCapacity)
      : destination_(&destination), capacity_(capacity) {}
  // Writing to a moved-from Writer is a fatal error.
  Writer(Writer&& other) noexcept;
  Writer& operator=(Writer&& other) noexcept;
  // Flushes, unless the last write to the destination failed. Call Flush to see the result.
  ~Writer() override;

  // Writes the buffered bytes to the destination.
  absl::Status Flush() { return Flush(Context::Background()); }
  absl::Status Flush(const Context& context);

  // Returns the bytes that have not been written to the destination.
  std::string_view buffered() const { return buffer_; }

 private:
  absl::Status DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                       std::size_t& bytes_written) override;
  // Writes the buffered bytes and then `parts`, whose progress `bytes_written` receives.
  absl::Status WriteThrough(const Context& context, absl::Span<const std::string_view> parts,
                            std::size_t& bytes_written);

  OutputStream* destination_;
  std::size_t capacity_;
  std::string buffer_;
  bool has_failed_ = false;
};

}  // namespace weft::net

#endif  // WEFT_NET_WRITER_H_
