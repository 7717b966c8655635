#ifndef WEFT_NET_HTTP_RESPONSE_H_
#define WEFT_NET_HTTP_RESPONSE_H_

#include <string_view>

#include "absl/status/status.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net::http {

// The response to a request, for use by one goroutine at a time. Set the status and the header
// fields, and then write the body with Write, WriteV or Copy.
//
// A body of up to 16 KiB is sent when the handler returns, with its Content-Length. A longer or
// flushed one is streamed, in chunks unless the handler has set Content-Length. The body of a
// response to HEAD is discarded.
//
// Misuse fails the response, as if the handler had returned an error that names the cause: an
// invalid status code or field name, a change to either after the first Write or Flush, or a body
// that is shorter than its Content-Length.
class Response : public OutputStream {
 public:
  // `status_code` is from 200 to 599. The default is 200.
  virtual void SetStatus(int status_code) = 0;
  virtual int status() const = 0;

  // Adds a field. Each control character in `value` other than a tab becomes a space, so a value
  // cannot add a line. Date and Content-Type have defaults: the time, and UTF-8 text. The server
  // chooses Transfer-Encoding and Connection itself, but it obeys "Connection: close".
  virtual void AddHeader(std::string_view name, std::string_view value) = 0;
  // Removes the fields called `name`, in any letter case.
  virtual void RemoveHeader(std::string_view name) = 0;
  // Replaces the fields called `name`.
  void SetHeader(std::string_view name, std::string_view value) {
    RemoveHeader(name);
    AddHeader(name, value);
  }

  // Sends the header and the buffered part of the body now. It can wait.
  absl::Status Flush() { return DoFlush(Context::Background()); }
  absl::Status Flush(const Context& context) { return DoFlush(context); }

  // Sets the status, and writes `message` as a line of plain text. An empty `message` selects the
  // reason phrase of `status_code`.
  absl::Status SendError(int status_code, std::string_view message = "");
  // Sets the status and the Location field. It always returns ok, for the handler to return.
  absl::Status Redirect(int status_code, std::string_view location);

 protected:
  virtual absl::Status DoFlush(const Context& context) = 0;
};

// Returns the reason phrase of a final `status_code`, such as "Not Found", or "" if it has none.
std::string_view GetReasonPhrase(int status_code);

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_RESPONSE_H_
