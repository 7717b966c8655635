#ifndef WEFT_NET_READER_H_
#define WEFT_NET_READER_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/net/conn.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net {

// A buffered reader for any stream, for use by one goroutine at a time. A view that it returns is
// valid until the next call. A call that a deadline or a context ends consumes no data, unless it
// is ReadFull.
class Reader : public InputStream {
 public:
  static constexpr std::size_t kDefaultLineLimit = 64 << 10;

  // `source` must outlive the reader, and must not be moved. The buffer starts small, and grows to
  // fit the lines.
  explicit Reader(InputStream& source, std::size_t line_limit = kDefaultLineLimit)
      : source_(&source), line_limit_(line_limit) {}
  // Reading from a moved-from Reader is a fatal error.
  Reader(Reader&& other) noexcept { *this = std::move(other); }
  Reader& operator=(Reader&& other) noexcept;

  // Returns the next line without its "\n" or "\r\n". The last line needs no terminator, and after
  // it the result is OutOfRange. As soon as a line is known to exceed `line_limit` bytes, the
  // result is ResourceExhausted and the line stays unread.
  absl::StatusOr<std::string_view> ReadLine();
  absl::StatusOr<std::string_view> ReadLine(const Context& context);

  // Returns the bytes before the next `delimiter`, and consumes that too. `line_limit` applies. If
  // the stream ends first, the result is OutOfRange and the remaining bytes stay in buffered().
  absl::StatusOr<std::string_view> ReadUntil(char delimiter);
  absl::StatusOr<std::string_view> ReadUntil(const Context& context, char delimiter);

  // Returns the bytes that can be read without waiting.
  std::string_view buffered() const { return {buffer_.data() + begin_, end_ - begin_}; }

 private:
  absl::StatusOr<std::size_t> DoRead(const Context& context, std::span<char> buffer) final;
  absl::Status DoReadFull(const Context& context, std::span<char> buffer,
                          std::size_t& bytes_read) final;
  std::string GetSourceName() const final { return source().GetSourceName(); }
  internal::Endpoint* GetSourceEndpoint() final {
    return buffered().empty() ? source().GetSourceEndpoint() : nullptr;
  }

  InputStream& source() const;
  // Reads until `delimiter` is in buffered(), and returns its index. Fails if that exceeds
  // `max_length`.
  absl::StatusOr<std::size_t> FindDelimiter(const Context& context, char delimiter,
                                            std::size_t max_length);
  // Reads from the source once. Returns OutOfRange at the end of the stream.
  absl::Status FillBuffer(const Context& context);
  // Moves buffered bytes to `destination`, and returns their count.
  std::size_t ConsumeBuffered(std::span<char> destination);
  absl::Status MakeLineTooLongError() const;

  InputStream* source_ = nullptr;
  std::size_t line_limit_ = 0;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace weft::net

#endif  // WEFT_NET_READER_H_
