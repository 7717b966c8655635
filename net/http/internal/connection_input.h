// The buffered input of one connection, and the request context, which ends when that input does.
//
// Only a read can detect a disconnect on an arbitrary stream. So when a handler first asks for its
// context, a *read-ahead* goroutine starts to read into a second buffer. A handler that never asks
// costs nothing. The read-ahead is not cancelled when the handler returns: its pending read becomes
// the read of the next request, so it adds no system call.
//
// The read-ahead continues after it has received data, in order to see a disconnect that follows.
// Fill must therefore know whether to wait for it or to cancel it. Both exchange one flag:
//
//   Fill is first             Fill waits; the read-ahead returns after its first read
//   the read-ahead is first   it has data and keeps reading; Fill cancels it

#ifndef WEFT_NET_HTTP_INTERNAL_CONNECTION_INPUT_H_
#define WEFT_NET_HTTP_INTERNAL_CONNECTION_INPUT_H_

#include <atomic>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/time.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"
#include "weft/sync/wait_group.h"

namespace weft::net::http::internal {

class ConnectionInput {
 public:
  // Each request context is a child of `parent`.
  ConnectionInput(Stream& stream, const Context& parent);
  ConnectionInput(const ConnectionInput&) = delete;
  ConnectionInput& operator=(const ConnectionInput&) = delete;
  ~ConnectionInput() { StopReadAhead(); }

  // One goroutine at a time may call these four.
  std::string_view buffered() const { return buffered_; }
  void Consume(std::size_t size) { buffered_.remove_prefix(size); }
  // Waits until buffered(), which must be empty, has data. The result is OutOfRange at the end of
  // the stream. Unless `context` or `deadline` caused a failure, it is permanent.
  absl::Status Fill(const Context& context, Time deadline);
  // Restarts the detection of a disconnect, which Fill stops.
  void ResumeReadAhead();

  // Any goroutine may call these four.
  Stream& stream() const { return stream_; }
  const Context& GetRequestContext();
  // Makes Fill fail with `error`, and ends this request's context and those of later requests.
  void SetFailure(const absl::Status& error);
  bool HasFailed();

  // Call these two while no handler runs. EndRequest ends the request context.
  void EndRequest();
  void StopReadAhead();

 private:
  absl::Status JoinReadAhead(const Context& context);
  void StartReadAheadLocked();
  void RunReadAhead(const Context& context);
  // Reads once. A failure that neither `context` nor the deadline caused goes to SetFailure.
  absl::StatusOr<std::size_t> ReadStream(const Context& context, std::span<char> buffer);

  Stream& stream_;
  const Context& parent_;

  std::vector<char> buffer_;
  std::string_view buffered_;
  bool was_buffer_filled_ = false;

  Mutex mutex_;
  // `mutex_` guards these fields.
  bool is_filling_ = false;
  bool has_read_ahead_ = false;  // From the start of a read-ahead until it has been joined.
  absl::Status failure_;
  std::optional<CancelScope> request_scope_;

  // The release store of true pairs with the acquire load of a caller that then reads the context.
  std::atomic<bool> has_request_context_ = false;
  Context request_context_ = Context::Background();

  // The flag that the comment above describes. `read_ahead_group_` orders the data.
  std::atomic<bool> has_data_or_waiter_ = false;
  // The read-ahead owns these two fields until it has been joined.
  std::vector<char> read_ahead_buffer_;
  std::size_t read_ahead_size_ = 0;
  std::optional<CancelScope> read_ahead_scope_;  // It is reused until it is cancelled.
  WaitGroup read_ahead_group_;
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_CONNECTION_INPUT_H_
