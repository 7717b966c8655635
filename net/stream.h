// The interfaces that connections, pipes, files, TLS and HTTP bodies share.

#ifndef WEFT_NET_STREAM_H_
#define WEFT_NET_STREAM_H_

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "weft/base/time.h"
#include "weft/sync/context.h"

namespace weft {
namespace internal {
class Endpoint;
class KernelCopier;
}  // namespace internal

namespace net {

// A source of bytes, like Go's io.Reader. An implementation overrides DoRead.
class InputStream {
 public:
  virtual ~InputStream() = default;

  // Waits for data and returns the number of bytes read. Returns 0 at the end of the stream, or if
  // `buffer` is empty. A call that a deadline or `context` ends consumes no data.
  absl::StatusOr<std::size_t> Read(std::span<char> buffer) {
    return DoRead(Context::Background(), buffer);
  }
  absl::StatusOr<std::size_t> Read(const Context& context, std::span<char> buffer) {
    return DoRead(context, buffer);
  }

  // Fills `buffer`, or returns OutOfRange if the stream ends first. Unless it is null, `bytes_read`
  // receives the number of bytes read, even after a failure.
  absl::Status ReadFull(std::span<char> buffer, std::size_t* bytes_read = nullptr) {
    return ReadFull(Context::Background(), buffer, bytes_read);
  }
  absl::Status ReadFull(const Context& context, std::span<char> buffer,
                        std::size_t* bytes_read = nullptr) {
    std::size_t unused_count = 0;
    return DoReadFull(context, buffer, bytes_read == nullptr ? unused_count : (*bytes_read = 0));
  }

  // Returns the rest of the stream, or ResourceExhausted as soon as that exceeds `max_size` bytes.
  absl::StatusOr<std::string> ReadAll(std::size_t max_size) {
    return ReadAll(Context::Background(), max_size);
  }
  absl::StatusOr<std::string> ReadAll(const Context& context, std::size_t max_size);

 protected:
  InputStream() = default;
  InputStream(const InputStream&) = default;
  InputStream& operator=(const InputStream&) = default;

  virtual absl::StatusOr<std::size_t> DoRead(const Context& context, std::span<char> buffer) = 0;
  // `bytes_read` is 0 on entry. The default calls DoRead repeatedly.
  virtual absl::Status DoReadFull(const Context& context, std::span<char> buffer,
                                  std::size_t& bytes_read);
  // Returns the name of this stream in error messages.
  virtual std::string GetSourceName() const { return "a stream"; }

 private:
  friend class Reader;
  friend class internal::KernelCopier;

  // Returns the endpoint whose next bytes are the next bytes of this stream, or null.
  virtual internal::Endpoint* GetSourceEndpoint() { return nullptr; }
};

// A destination of bytes, like Go's io.Writer. An implementation overrides DoWrite.
class OutputStream {
 public:
  virtual ~OutputStream() = default;

  // Writes all of `bytes`. Unless it is null, `bytes_written` receives the number of bytes written,
  // even after a failure.
  absl::Status Write(std::string_view bytes, std::size_t* bytes_written = nullptr) {
    return WriteV(Context::Background(), {&bytes, 1}, bytes_written);
  }
  absl::Status Write(const Context& context, std::string_view bytes,
                     std::size_t* bytes_written = nullptr) {
    return WriteV(context, {&bytes, 1}, bytes_written);
  }

  // Like a Write of the concatenated `parts`: `conn.WriteV({header, body})`.
  absl::Status WriteV(absl::Span<const std::string_view> parts,
                      std::size_t* bytes_written = nullptr) {
    return WriteV(Context::Background(), parts, bytes_written);
  }
  absl::Status WriteV(const Context& context, absl::Span<const std::string_view> parts,
                      std::size_t* bytes_written = nullptr) {
    std::size_t unused_count = 0;
    return DoWrite(context, parts, bytes_written == nullptr ? unused_count : (*bytes_written = 0));
  }

 protected:
  OutputStream() = default;
  OutputStream(const OutputStream&) = default;
  OutputStream& operator=(const OutputStream&) = default;

  // `bytes_written` is 0 on entry.
  virtual absl::Status DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                               std::size_t& bytes_written) = 0;

 private:
  friend class internal::KernelCopier;

  // Returns the endpoint to which this stream passes its bytes unchanged and at once, or null.
  virtual internal::Endpoint* GetDestinationEndpoint() { return nullptr; }
};

// A full-duplex connection, like Go's net.Conn. Any number of goroutines and plain threads may call
// its methods at once, and concurrent writes never interleave. Destroying it closes it.
class Stream : public InputStream, public OutputStream {
 public:
  // Makes blocked calls return Cancelled, waits for them, and releases the connection.
  virtual absl::Status Close() = 0;
  // Like Close, but it never waits for the peer. Over TCP or TLS, the peer reads an error instead
  // of the end of the stream, so it cannot mistake partial data for complete data.
  virtual void Abort() { Close().IgnoreError(); }
  // After this the peer reads the end of the stream, and can still write.
  virtual absl::Status CloseWrite() = 0;

  // Once `deadline` has passed, calls fail with DeadlineExceeded, including those that are already
  // blocked. kNoDeadline removes it. These methods never wait.
  virtual void SetReadDeadline(Time deadline) = 0;
  virtual void SetWriteDeadline(Time deadline) = 0;
  void SetDeadline(Time deadline) {
    SetReadDeadline(deadline);
    SetWriteDeadline(deadline);
  }

  // Each returns "" if there is no address.
  virtual std::string local_address() const { return {}; }
  virtual std::string remote_address() const { return {}; }

 protected:
  std::string GetSourceName() const override;
};

// A parameter type that takes ownership of a stream: an rvalue of any class that derives from
// Stream, or a std::unique_ptr to one. A null pointer is a fatal error.
class AnyStream {
 public:
  template <std::derived_from<Stream> T>
  AnyStream(T stream)  // NOLINT: implicit by design
      : stream_(std::make_unique<T>(std::move(stream))) {}
  template <std::derived_from<Stream> T>
  AnyStream(std::unique_ptr<T> stream)  // NOLINT: implicit by design
      : stream_(std::move(stream)) {}

  std::unique_ptr<Stream> Release() &&;

 private:
  std::unique_ptr<Stream> stream_;
};

// The server's side of a protocol that runs over a stream and provides another, such as TLS.
class Handshaker {
 public:
  virtual ~Handshaker() = default;

  // Performs the handshake over `transport`. Any number of goroutines may call it at once.
  virtual absl::StatusOr<std::unique_ptr<Stream>> WrapStream(const Context& context,
                                                             AnyStream transport) const = 0;

 protected:
  Handshaker() = default;
  Handshaker(const Handshaker&) = default;
  Handshaker& operator=(const Handshaker&) = default;
};

// Writes the rest of `source` to `destination`, and closes neither. Unless it is null,
// `bytes_copied` receives the number of bytes written, even after a failure. Bulk data from a
// socket or a file to a socket is moved inside the kernel, by splice(2) or sendfile(2).
absl::Status Copy(OutputStream& destination, InputStream& source,
                  std::size_t* bytes_copied = nullptr);
absl::Status Copy(const Context& context, OutputStream& destination, InputStream& source,
                  std::size_t* bytes_copied = nullptr);

}  // namespace net
}  // namespace weft

#endif  // WEFT_NET_STREAM_H_
