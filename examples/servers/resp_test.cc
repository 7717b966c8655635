// Seeded fuzz tests of the kv server's parser. WEFT_SEED selects other inputs.

#include "weft/examples/servers/resp.h"

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/net/test_support.h"

namespace examples::resp {
namespace {

constexpr std::size_t kFuzzMaxBytes = 1000;

struct ParseResult {
  bool operator==(const ParseResult&) const = default;

  std::vector<Command> commands;
  absl::StatusCode final_code = absl::StatusCode::kOk;
};

// Gives the reader `chunk_size` more bytes each time it is about to wait. `last_command` receives
// the command that it was reading when it failed.
ParseResult ParseInChunks(std::string_view input, std::size_t chunk_size, Command& last_command,
                          std::size_t max_bytes = kFuzzMaxBytes) {
  auto [client, server] = weft::net::Pipe();
  CommandReader reader(server, weft::Context::Background(), max_bytes, [] {});
  weft::WaitGroup writer;
  writer.Go([&, &conn = client] {
    for (std::size_t offset = 0; offset < input.size(); offset += chunk_size) {
      if (!conn.Write(input.substr(offset, chunk_size)).ok()) return;
      weft::Yield();
    }
    conn.CloseWrite().IgnoreError();
  });
  ParseResult result;
  while ((result.final_code = reader.Read(last_command).code()) == absl::StatusCode::kOk) {
    result.commands.push_back(last_command);
  }
  return result;
}

class RequestGenerator {
 public:
  std::size_t DrawBelow(std::size_t limit) { return random_() % limit; }

  // Returns the encoding of a random command, which it adds to `commands`.
  std::string GenerateRequest(std::vector<Command>& commands) {
    Command& command = commands.emplace_back(DrawBelow(4));
    const bool is_inline = DrawBelow(2) == 0;
    std::string request;
    if (!is_inline) AppendArrayHeader(request, command.size());
    for (std::string& argument : command) {
      for (std::size_t size = DrawBelow(12); size > 0; --size) argument += DrawByte();
      if (is_inline) {
        AppendQuoted(request, argument);
      } else {
        AppendBulk(request, argument);
      }
    }
    return is_inline ? request + "\r\n" : request;
  }

  void Mutate(std::string& input) {
    const std::size_t offset = DrawBelow(input.size() + 1);
    const std::size_t removed_count = DrawBelow(3);
    if (DrawBelow(4) == 0) {
      const std::uint64_t bits = random_();
      input.replace(offset, removed_count,
                    absl::StrCat(static_cast<std::int64_t>(bits) >> DrawBelow(64)));
    } else {
      input.replace(offset, removed_count, DrawBelow(2), DrawByte());
    }
  }

 private:
  static std::uint64_t ReadSeed() {
    const char* const text = std::getenv("WEFT_SEED");
    return text == nullptr ? 1 : std::strtoull(text, nullptr, 10);
  }

  static void AppendQuoted(std::string& request, std::string_view argument) {
    request += " \"";
    for (const char byte : argument) {
      if (byte == '\n' || byte == '\0') {
        absl::StrAppend(&request, "\\x", absl::BytesToHexString({&byte, 1}));
      } else {
        if (byte == '"' || byte == '\\') request += '\\';
        request += byte;
      }
    }
    request += '"';
  }

  char DrawByte() {
    constexpr std::string_view kSyntaxBytes = "*$-019 \t\r\n\"'\\x";
    return DrawBelow(4) == 0 ? static_cast<char>(random_())
                             : kSyntaxBytes[DrawBelow(kSyntaxBytes.size())];
  }

  std::mt19937_64 random_{ReadSeed()};
};

TEST(RespFuzzTest, ParsesValidInputAndTreatsMutationsConsistently) {
  weft::Run({.procs = 1}, [] {
    RequestGenerator generator;
    int rejected_count = 0;
    for (int round = 0; round < 2000 && !testing::Test::HasFailure(); ++round) {
      ParseResult expected = {.commands = {}, .final_code = absl::StatusCode::kOutOfRange};
      std::string input;
      for (int index = 0; index < 3; ++index) input += generator.GenerateRequest(expected.commands);
      Command command;
      EXPECT_TRUE(ParseInChunks(input, 1 + generator.DrawBelow(20), command) == expected)
          << absl::CEscape(input);

      for (std::size_t count = 1 + generator.DrawBelow(3); count > 0; --count) {
        generator.Mutate(input);
      }
      const ParseResult result = ParseInChunks(input, input.size(), command);
      EXPECT_TRUE(ParseInChunks(input, 1 + generator.DrawBelow(20), command) == result)
          << absl::CEscape(input);
      if (result.final_code == absl::StatusCode::kOutOfRange) continue;
      ++rejected_count;
      EXPECT_TRUE(result.final_code == absl::StatusCode::kInvalidArgument ||
                  result.final_code == absl::StatusCode::kResourceExhausted)
          << absl::CEscape(input);
    }
    EXPECT_GT(rejected_count, 100);
  });
}

TEST(RespTest, AllocatesForReceivedBytesAndNotForAnnouncedOnes) {
  weft::Run({.procs = 1}, [] {
    Command command;
    EXPECT_EQ(ParseInChunks("*1000000\r\n$500000000\r\nabc", 100, command, 1 << 30).final_code,
              absl::StatusCode::kOutOfRange);
    ASSERT_EQ(command.size(), 1);
    EXPECT_LT(command.capacity(), 100);
    EXPECT_LT(command[0].capacity(), 10'000);
  });
}

}  // namespace
}  // namespace examples::resp
