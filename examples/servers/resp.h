// Parses and formats RESP2, the protocol of Redis.

#ifndef WEFT_EXAMPLES_SERVERS_RESP_H_
#define WEFT_EXAMPLES_SERVERS_RESP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "weft/net/net.h"

namespace examples::resp {

// A command's name, followed by its arguments.
using Command = std::vector<std::string>;

class CommandReader {
 public:
  // Calls `before_blocking_read` whenever it needs more input, because the client may be waiting
  // for replies before it sends any.
  CommandReader(weft::net::Conn& conn, weft::Context context, std::size_t max_bytes,
                std::function<void()> before_blocking_read)
      : reader_(conn),
        context_(std::move(context)),
        max_bytes_(max_bytes),
        before_blocking_read_(std::move(before_blocking_read)) {}

  // Reads an array of bulk strings or an inline command; either may be empty. Returns
  // InvalidArgument for bad syntax, and ResourceExhausted as soon as the command is known to exceed
  // `max_bytes`. It allocates in proportion to the bytes received, whatever sizes they announce.
  absl::Status Read(Command& command);

 private:
  absl::StatusOr<std::string_view> ReadLine();
  absl::Status ReadBulk(std::size_t& remaining_bytes, std::string& bulk);
  absl::Status MakeTooLargeError() const;

  weft::net::Reader reader_;
  const weft::Context context_;
  const std::size_t max_bytes_;
  const std::function<void()> before_blocking_read_;
};

// Accepts only the canonical decimal form, as Redis does: no spaces, "+", leading zeros or "-0".
std::optional<std::int64_t> ParseInteger(std::string_view text);

inline constexpr std::string_view kOk = "+OK\r\n";
inline constexpr std::string_view kNull = "$-1\r\n";

void AppendError(std::string& output, std::string_view message);
void AppendInteger(std::string& output, std::int64_t value);
void AppendBulk(std::string& output, std::string_view bytes);
// The caller must then append `size` elements.
void AppendArrayHeader(std::string& output, std::size_t size);

}  // namespace examples::resp

#endif  // WEFT_EXAMPLES_SERVERS_RESP_H_
