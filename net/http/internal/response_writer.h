#ifndef WEFT_NET_HTTP_INTERNAL_RESPONSE_WRITER_H_
#define WEFT_NET_HTTP_INTERNAL_RESPONSE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "weft/base/time.h"
#include "weft/net/http/internal/connection_input.h"
#include "weft/net/http/request.h"
#include "weft/net/http/response.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"

namespace weft::net::http::internal {

// Encodes and sends the responses of one connection. It reuses its buffers, so a response normally
// takes one write and no allocation. A response is *committed* once its header has been passed to
// the stream. After a failed write the stream is aborted.
class ResponseWriter final : public Response {
 public:
  // A response that is committed after `stop` has ended is the last on its connection.
  ResponseWriter(ConnectionInput& input, const Context& stop, Duration body_timeout)
      : input_(input), stop_(stop), body_timeout_(body_timeout) {}

  // Starts the response to a request.
  void Begin(const RequestHead& head, bool has_head_method);

  void SetStatus(int status_code) override;
  int status() const override { return status_code_; }
  void AddHeader(std::string_view name, std::string_view value) override;
  void RemoveHeader(std::string_view name) override;

  // Sends "100 Continue" if the client waits for it. The goroutine that reads the request's body
  // may call it while another writes the response.
  absl::Status SendContinue();

  // Returns the error that prevents the response from being completed as the handler left it.
  absl::Status Validate() const;
  // Replaces a response that is not committed.
  void ReplaceWithError(int status_code, std::string_view message);
  // Sends the rest of the response.
  absl::Status Finish() { return Send(Context::Background(), {}, /*is_last=*/true); }

  void DisableKeepAlive() { is_keep_alive_ = false; }
  bool is_keep_alive() const { return is_keep_alive_; }
  bool is_committed() const { return framing_ != Framing::kUncommitted; }
  // Whether only the end of the connection marks the end of the body.
  bool is_close_delimited() const { return framing_ == Framing::kCloseDelimited; }

 private:
  enum class Framing : std::uint8_t { kUncommitted, kKnownLength, kChunked, kCloseDelimited };

  absl::Status DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                       std::size_t& bytes_written) override;
  absl::Status DoFlush(const Context& context) override;

  void ClearContent();
  // Returns whether `operation` may still change the header, and records the misuse if not.
  bool CheckHeaderMutable(std::string_view operation);
  // Returns the offset in `fields_` of the first line for `name`, or npos.
  std::size_t FindField(std::string_view name) const;
  bool AllowsBody() const;

  // Sends the header if necessary, the buffered body, and then `data`.
  absl::Status Send(const Context& context, std::string_view data, bool is_last);
  // Appends the status line and the header to `output_`, and sets `framing_`.
  void Commit(bool is_last);
  void AppendFramingField(bool is_last);
  void AppendDateField();
  absl::Status WriteToStream(const Context& context, absl::Span<const std::string_view> parts);

  ConnectionInput& input_;
  const Context& stop_;
  const Duration body_timeout_;

  // The properties of the request.
  bool has_head_method_ = false;
  bool is_http_1_0_ = false;
  bool expects_continue_ = false;

  // The content, as the handler sets it.
  int status_code_ = 200;
  std::string fields_;  // Lines of the form "Name: value\r\n".
  std::optional<std::uint64_t> content_length_;
  std::string buffered_body_;
  std::uint64_t body_size_ = 0;
  bool is_header_final_ = false;
  absl::Status error_;  // The first misuse or failed write.

  bool is_keep_alive_ = false;
  Framing framing_ = Framing::kUncommitted;
  std::string output_;
  std::string date_field_;
  std::time_t date_field_time_ = 0;

  Mutex continue_mutex_;
  bool is_continue_pending_ = false;  // `continue_mutex_` guards it while a handler runs.
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_RESPONSE_WRITER_H_
