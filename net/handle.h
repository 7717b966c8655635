#ifndef WEFT_NET_HANDLE_H_
#define WEFT_NET_HANDLE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/time.h"

namespace weft {
namespace internal {
class Endpoint;
}  // namespace internal

namespace net {

// The base class of Conn, Listener and PacketConn. Each owns its descriptor and can be moved.
//
// Any number of goroutines and plain threads may call its methods at once, with or without a
// runtime. An error names the operation, the address and the cause. The code is DeadlineExceeded
// for a deadline, Cancelled for a Close on this side, and the context's own code for a context.
// Using a moved-from object is a fatal error.
class Handle {
 public:
  // Makes blocked calls fail, waits for them to return, and closes the descriptor. The destructor
  // does the same. A second Close returns Cancelled.
  absl::Status Close();

  // Once `deadline` has passed, calls fail, including those that are already blocked. Setting a
  // later deadline, or kNoDeadline, makes the object usable again. These methods never wait.
  void SetDeadline(Time deadline);
  void SetReadDeadline(Time deadline);
  void SetWriteDeadline(Time deadline);

  // Returns "192.0.2.1:80", "[2001:db8::1]:80", a path or "@name", or "" if there is no address.
  std::string local_address() const;

  // Returns the descriptor, which this object still owns. Returns -1 after Close, and for a Pipe.
  int native_handle() const;

  // These set the sizes of the socket's buffers in the kernel.
  absl::Status SetReadBuffer(int bytes);
  absl::Status SetWriteBuffer(int bytes);
  // These set or get any option of setsockopt(2).
  absl::Status SetOption(int level, int name, int value);
  absl::Status SetOption(int level, int name, const void* value, std::size_t size);
  absl::StatusOr<int> GetOption(int level, int name) const;

 protected:
  explicit Handle(std::shared_ptr<internal::Endpoint> endpoint);
  Handle(Handle&& other) noexcept = default;
  Handle& operator=(Handle&& other) noexcept;
  ~Handle();

  internal::Endpoint& endpoint() const;

 private:
  std::shared_ptr<internal::Endpoint> endpoint_;
};

}  // namespace net
}  // namespace weft

#endif  // WEFT_NET_HANDLE_H_
