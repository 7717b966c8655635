#include "weft/net/http/mux.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "weft/net/http/test_support.h"

namespace weft::net::http {
namespace {

absl::Status DescribeMatch(Request& request, Response& response) {
  return response.WriteV({request.pattern(), "|", request.GetPathValue("id"), "|",
                          request.GetPathValue("rest"), "|",
                          request.GetQueryParameter("q").value_or("")});
}

Mux MakeTestMux() {
  Mux mux;
  for (const std::string_view pattern :
       {"GET /{$}", "GET /users/{id}", "DELETE /users/{id}", "GET /users/me", "/static/",
        "POST /static/upload", "GET /files/{id}/{rest...}", "/a%2Fb", "Example.com/"}) {
    mux.Handle(pattern, DescribeMatch);
  }
  return mux;
}

std::string SendToMux(const Mux& mux, std::string_view method_and_target) {
  return SendRequests(mux, absl::StrCat(method_and_target, " HTTP/1.1\r\nHost: test\r\n\r\n"));
}

WEFT_TEST(MuxTest, SelectsMostSpecificPattern) {
  const Mux mux = MakeTestMux();
  for (const auto& [request, expected] : std::vector<std::pair<std::string_view, std::string_view>>{
           {"GET /?p=1&q=a+b&q=c", "GET /{$}|||a b"},
           {"GET /users/a%2Fb%20", "GET /users/{id}|a/b ||"},
           {"GET /users/%6De", "GET /users/me|||"},
           {"DELETE /users/me", "DELETE /users/{id}|me||"},
           {"PUT /static/upload", "/static/|||"},
           {"POST /static/upload", "POST /static/upload|||"},
           {"GET /files/%31/a%20/b/", "GET /files/{id}/{rest...}|1|a /b/|"},
           {"GET /files/1/", "GET /files/{id}/{rest...}|1||"},
           {"GET /a%2fb", "/a%2Fb|||"},
           {"GET http://EXAMPLE.com:80/users/me", "Example.com/|||"},
       }) {
    EXPECT_EQ(GetBody(SendToMux(mux, request)), expected);
  }
}

WEFT_TEST(MuxTest, RedirectsOrRefusesOtherRequests) {
  const Mux mux = MakeTestMux();
  for (const auto& [request, expected] : std::vector<std::pair<std::string_view, std::string_view>>{
           {"HEAD /users/1", "200 OK"},
           {"GET /users/", "404 Not Found"},
           {"GET /a/b", "404 Not Found"},
           {"PUT /users/1", "405 Method Not Allowed\r\nAllow: DELETE, GET, HEAD\r\n"},
           {"PUT /files/1", "405 Method Not Allowed\r\nAllow: GET, HEAD\r\n"},
           {"GET /static?a", "307 Temporary Redirect\r\nLocation: /static/?a\r\n"},
           {"GET //a/./b%20/c/../", "307 Temporary Redirect\r\nLocation: /a/b%20/\r\n"},
           {"GET /static/%2e%2e/%2E%2E", "307 Temporary Redirect\r\nLocation: /\r\n"},
           {"GET //\\host", "307 Temporary Redirect\r\nLocation: /%5Chost\r\n"},
       }) {
    const std::string response = SendToMux(mux, request);
    EXPECT_TRUE(response.starts_with(absl::StrCat("HTTP/1.1 ", expected))) << response;
  }
}

TEST(MuxDeathTest, InvalidOrConflictingPatternIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Mux mux = MakeTestMux();
  const auto fatal_exit = testing::ExitedWithCode(2);
  EXPECT_EXIT(mux.Handle("/{id}/me", DescribeMatch), fatal_exit, "conflicts with \"GET /users/");
  EXPECT_EXIT(mux.Handle("/a{id}", DescribeMatch), fatal_exit, "must be a whole segment");
}

}  // namespace
}  // namespace weft::net::http
