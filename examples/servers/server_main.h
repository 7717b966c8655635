// The flags and the body of main() that the example servers share.

#ifndef WEFT_EXAMPLES_SERVERS_SERVER_MAIN_H_
#define WEFT_EXAMPLES_SERVERS_SERVER_MAIN_H_

#include <functional>
#include <string>

#include "weft/examples/servers/server.h"

namespace examples {

// These three end the process with a message if a flag is invalid.
void ParseFlags(int argc, char** argv, const char* usage, const char* default_address);
// `text` must be a positive duration with a unit, such as "250ms" or "1m".
weft::Duration ParseDurationFlag(const char* name, const std::string& text);
void RequireFlag(bool condition, const std::string& message);

// Serves `listener` until `stop` ends, and then shuts down gracefully.
using ServeFunction = std::function<absl::Status(
    const weft::Context& stop, weft::net::Listener& listener, const ServerOptions& options)>;

// Prints "listening on ADDRESS", runs `serve` with a context that SIGTERM or SIGINT ends, and
// exits.
[[noreturn]] void ListenUntilSignal(const ServeFunction& serve);
// Calls ListenUntilSignal with the accept loop of server.h.
[[noreturn]] void ServeUntilSignal(const Handler& handler);

}  // namespace examples

#endif  // WEFT_EXAMPLES_SERVERS_SERVER_MAIN_H_
