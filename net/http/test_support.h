#ifndef WEFT_NET_HTTP_TEST_SUPPORT_H_
#define WEFT_NET_HTTP_TEST_SUPPORT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "weft/net/http/http.h"
#include "weft/net/test_support.h"

namespace weft::net::http {

inline constexpr std::string_view kGet = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";

// Returns `responses` without the fields that the server adds by default and that describe the
// content.
inline std::string RemoveDefaultFields(std::string responses) {
  for (const std::string_view prefix :
       {"\r\nDate: ", "\r\nContent-Type: text/plain; ", "\r\nX-Content-Type-Options: "}) {
    for (std::size_t offset = 0; (offset = responses.find(prefix)) != std::string::npos;) {
      responses.erase(offset, responses.find('\r', offset + 1) - offset);
    }
  }
  return responses;
}

// Returns the status codes in `responses`, separated by spaces.
inline std::string GetStatusCodes(std::string_view responses) {
  std::string codes;
  for (std::size_t offset = 0;
       (offset = responses.find("HTTP/1.1 ", offset)) != std::string::npos;) {
    absl::StrAppend(&codes, codes.empty() ? "" : " ", responses.substr(offset += 9, 3));
  }
  return codes;
}

// Returns the bytes after the first header in `response`.
inline std::string GetBody(std::string_view response) {
  return std::string(response.substr(response.find("\r\n\r\n") + 4));
}

// Sends `requests` through a Pipe, ends the stream, and returns all that the server sends.
inline std::string SendRequests(HandlerRef handler, std::string_view requests,
                                const ServerOptions& options = {}) {
  auto [client, server] = Pipe();
  WaitGroup group;
  group.Go(
      [&] { EXPECT_OK(ServeStream(Context::Background(), std::move(server), handler, options)); });
  group.Go([&] {
    client.Write(requests).IgnoreError();  // The server may close the connection first.
    client.CloseWrite().IgnoreError();
  });
  return ReadToEnd(client);
}

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_TEST_SUPPORT_H_
