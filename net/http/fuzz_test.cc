// Randomized tests of the parsers. The environment variables WEFT_FUZZ_SEED and WEFT_FUZZ_SCALE
// select other inputs, and multiply their number.

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "weft/base/random.h"
#include "weft/net/http/internal/request_parser.h"
#include "weft/net/http/internal/route_table.h"
#include "weft/net/http/internal/syntax.h"
#include "weft/net/http/test_support.h"
#include "weft/scheduler/world.h"

namespace weft::net::http::internal {
namespace {

using weft::internal::Random;

constexpr std::size_t kFuzzHeaderLimit = 160;
constexpr std::size_t kFuzzBodyLimit = 24;

constexpr auto kValidRequests = std::to_array<std::string_view>({
    "GET /a/%41b/../c?d=e+f&g HTTP/1.1\r\nHost: example.com:80\r\nAccept: */*\r\n\r\n",
    "HEAD http://[::1]:80/a?b HTTP/1.1\nHost: h\nEmpty:\nConnection: close\n\n",
    "POST /a/ HTTP/1.0\r\nConnection: keep-alive\r\nContent-Length: 5\r\n\r\nhello",
    "PUT /a/b HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
    "3;a=\"b\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n",
    "OPTIONS * HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
});

constexpr auto kFragments =
    std::to_array<std::string_view>({"\r\n",        "\n",
                                     "\r",          " ",
                                     "\t",          ":",
                                     "/",           "//",
                                     "/..",         "%",
                                     "%2F",         "%00",
                                     "?",           "#",
                                     "@",           "[",
                                     ";",           ",",
                                     "0",           "ffffffffffffffff",
                                     "Host: h\r\n", "Content-Length: 3\r\n",
                                     "chunked",     "Transfer-Encoding: chunked\r\n",
                                     "HTTP/1.0",    "http://"});

std::uint64_t GetFuzzSetting(const char* name) {
  const char* const text = std::getenv(name);
  std::uint64_t value = 1;
  CHECK(text == nullptr || absl::SimpleAtoi(text, &value)) << name << " must be a number";
  return value;
}

std::uint64_t ScaleCount(std::uint64_t count) { return count * GetFuzzSetting("WEFT_FUZZ_SCALE"); }

std::string_view ChooseText(Random& random, std::span<const std::string_view> choices) {
  return choices[random.Uniform(choices.size())];
}

// Returns two valid requests with up to three random edits.
std::string MakeMutatedRequests(Random& random) {
  std::string text(ChooseText(random, kValidRequests));
  text += ChooseText(random, kValidRequests);
  for (std::size_t count = random.Uniform(4); count > 0; --count) {
    const std::size_t offset = random.Uniform(text.size());
    switch (random.Uniform(4)) {
      case 0:
        text[offset] = static_cast<char>(random.Uniform(256));
        break;
      case 1:
        text.erase(offset, random.Uniform(8));
        break;
      case 2:
        text.insert(offset, ChooseText(random, kFragments));
        break;
      default:
        text.insert(offset, random.Uniform(400), text[offset]);
    }
  }
  return text;
}

// Checks what handlers may assume, and returns the head as text.
std::string CheckAndDescribeHead(const RequestHead& head) {
  EXPECT_TRUE(IsToken(head.method));
  EXPECT_TRUE(head.target == "*" || head.path.starts_with('/'));
  EXPECT_FALSE(head.path.contains('\0'));
  EXPECT_EQ(head.host.find_first_of("/@ \t\\"), std::string_view::npos);
  std::string text = absl::StrCat(head.method, " ", head.host, " ", head.path, " ", head.query, " ",
                                  head.allows_keep_alive, head.expects_continue);
  int framing_field_count = 0;
  for (const auto& [name, value] : head.headers) {
    EXPECT_TRUE(IsToken(name));
    EXPECT_EQ(value.find_first_of(std::string_view("\r\n\0", 3)), std::string_view::npos);
    if (name == "Content-Length" || name == "Transfer-Encoding") ++framing_field_count;
    absl::StrAppend(&text, " ", name, "=", value);
  }
  EXPECT_LE(framing_field_count, 1);
  return text;
}

// Parses `input` in parts of at most `max_part_size` bytes, and describes the requests in it.
std::string ParseInParts(std::string_view input, std::size_t max_part_size, Random& random) {
  RequestParser parser(kFuzzHeaderLimit, kFuzzBodyLimit);
  std::string description;
  std::string body;
  while (!input.empty() && !parser.error()) {
    const std::string_view part = input.substr(0, 1 + random.Uniform(max_part_size));
    if (parser.is_head_complete()) {
      std::vector<char> output(1 + random.Uniform(max_part_size));
      const auto [consumed_size, decoded_size] = parser.ParseBody(part, output);
      body.append(output.data(), decoded_size);
      input.remove_prefix(consumed_size);
    } else {
      input.remove_prefix(parser.ParseHead(part));
      if (parser.is_head_complete()) description += CheckAndDescribeHead(parser.head());
    }
    EXPECT_LE(body.size(), kFuzzBodyLimit);
    if (parser.is_complete() && !parser.error()) {
      EXPECT_EQ(parser.head().content_length.value_or(body.size()), body.size());
      absl::StrAppend(&description, " body=", std::exchange(body, ""), " ", input.size(), "\n");
      parser.Reset();
    }
  }
  return absl::StrCat(description, " status=", parser.error() ? parser.error()->status_code : 0);
}

TEST(FuzzTest, ParsingDoesNotDependOnSplits) {
  Random random(GetFuzzSetting("WEFT_FUZZ_SEED"));
  const std::uint64_t input_count = ScaleCount(5000);
  std::uint64_t accepted_count = 0;
  for (std::uint64_t i = 0; i < input_count; ++i) {
    const std::string input = MakeMutatedRequests(random);
    const std::string expected = ParseInParts(input, 4096, random);
    EXPECT_EQ(ParseInParts(input, i % 8 == 0 ? 1 : 30, random), expected);
    ASSERT_FALSE(HasFailure()) << absl::CEscape(input);
    if (expected.ends_with("status=0")) ++accepted_count;
  }
  EXPECT_GT(accepted_count, input_count / 4);
  EXPECT_LT(accepted_count, input_count * 3 / 4);
}

WEFT_TEST(FuzzTest, ServerAnswersEveryInputWithoutInternalError) {
  Random random(GetFuzzSetting("WEFT_FUZZ_SEED") + Procs());
  Mux mux;
  mux.Handle("/a/{rest...}", [](Request& request, Response& response) {
    response.SetHeader("Rest", request.GetPathValue("rest"));
    response.SetHeader("Query", request.GetQueryParameter("d").value_or(""));
    return request.context().done() ? absl::OkStatus() : request.ReadBody().status();
  });
  for (std::uint64_t count = ScaleCount(300); count > 0; --count) {
    const std::string input = MakeMutatedRequests(random);
    const std::string output = SendRequests(mux, input);
    ASSERT_TRUE(output.starts_with("HTTP/1.1 ") && !output.contains("HTTP/1.1 500"))
        << absl::CEscape(input);
  }
}

TEST(FuzzTest, QueryRoundTrips) {
  Random random(GetFuzzSetting("WEFT_FUZZ_SEED"));
  for (std::uint64_t count = ScaleCount(1000); count > 0; --count) {
    std::string value;
    std::string query = "name=";
    for (std::size_t size = random.Uniform(10); size > 0; --size) {
      const auto byte = static_cast<unsigned char>(random.Uniform(256));
      value += static_cast<char>(byte);
      const bool is_raw = !std::string_view("%&+").contains(value.back()) && random.Uniform(2) == 0;
      query += is_raw ? value.substr(value.size() - 1)
                      : absl::StrCat("%", absl::Hex(byte, absl::kZeroPad2));
    }
    ASSERT_EQ(ParseQuery(query), (std::vector{std::pair(std::string("name"), value)}));
  }
}

// A bit for each of the requests that MakeModelRequests returns.
using RequestSet = std::bitset<512>;

struct ModelRequest {
  std::string_view method;
  std::vector<std::string_view> segments;
};

// Returns enough requests to distinguish any two patterns of the test below.
std::vector<ModelRequest> MakeModelRequests() {
  std::vector<ModelRequest> requests;
  for (const std::string_view method : {"GET", "HEAD", "PUT", "OTHER"}) {
    std::vector<std::vector<std::string_view>> prefixes = {{}};
    for (std::size_t i = 0; i < prefixes.size(); ++i) {
      for (const std::string_view segment : {"a", "b", "c", ""}) {
        requests.push_back({method, prefixes[i]});
        std::vector<std::string_view>& segments = requests.back().segments;
        segments.push_back(segment);
        if (!segment.empty() && segments.size() < 3) prefixes.push_back(segments);
      }
    }
  }
  return requests;
}

RequestSet GetMatches(const RouteTable& table, std::span<const ModelRequest> requests) {
  RequestSet matches;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    matches[i] = table.Find(requests[i].method, "", requests[i].segments) != nullptr;
  }
  return matches;
}

// The model of a pattern is the set of requests that it matches alone.
TEST(FuzzTest, RoutesFollowSetInclusion) {
  constexpr auto kMethods = std::to_array<std::string_view>({"", "GET ", "HEAD ", "PUT "});
  constexpr auto kSegments = std::to_array<std::string_view>(
      {"a", "b", "{x}", "{y}", "", "{$}", "{z...}", "..", "{", "a{x}", "{}"});
  const Handler handler = [](Request&, Response&) { return absl::OkStatus(); };
  const std::vector<ModelRequest> requests = MakeModelRequests();
  Random random(GetFuzzSetting("WEFT_FUZZ_SEED"));
  for (std::uint64_t count = ScaleCount(60); count > 0; --count) {
    RouteTable table;
    std::vector<std::pair<std::string, RequestSet>> added;
    for (int attempt = 0; attempt < 16; ++attempt) {
      std::string pattern(ChooseText(random, kMethods));
      for (std::size_t size = 1 + random.Uniform(2); size > 0; --size) {
        absl::StrAppend(&pattern, "/", ChooseText(random, kSegments));
      }
      RouteTable single_route;
      if (!single_route.Add(pattern, handler).ok()) continue;
      const RequestSet matches = GetMatches(single_route, requests);
      ASSERT_TRUE(matches.any()) << pattern;
      const bool has_conflict = std::ranges::any_of(added, [&](const auto& other) {
        const RequestSet common = matches & other.second;
        return common.any() && (common == matches) == (common == other.second);
      });
      ASSERT_EQ(table.Add(pattern, handler).ok(), !has_conflict) << pattern;
      if (!has_conflict) added.emplace_back(pattern, matches);
    }
    std::ranges::sort(added, {}, [](const auto& entry) { return entry.second.count(); });
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const auto expected =
          std::ranges::find_if(added, [&](const auto& entry) { return entry.second[i]; });
      const Route* const route = table.Find(requests[i].method, "", requests[i].segments);
      ASSERT_EQ(route == nullptr ? "" : route->pattern.text,
                expected == added.end() ? "" : expected->first);
    }
  }
}

}  // namespace
}  // namespace weft::net::http::internal
