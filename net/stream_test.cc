#include "weft/net/stream.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/base/deny_syscalls.h"
#include "weft/net/test_support.h"

namespace weft::net {
namespace {

// Returns `text`, three bytes at a time.
class StringSource final : public InputStream {
 public:
  explicit StringSource(std::string_view text) : text_(text) {}

 private:
  absl::StatusOr<std::size_t> DoRead(const Context& /*context*/, std::span<char> buffer) override {
    const std::size_t size = text_.copy(buffer.data(), std::min(buffer.size(), 3UZ));
    text_.remove_prefix(size);
    return size;
  }

  std::string_view text_;
};

// Records each write, and fails once it has accepted `capacity` bytes.
struct RecordingSink final : OutputStream {
  absl::Status DoWrite(const Context& /*context*/, absl::Span<const std::string_view> parts,
                       std::size_t& bytes_written) override {
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    bytes_written = writes.emplace_back(bytes.substr(0, capacity)).size();
    capacity -= bytes_written;
    return bytes_written == bytes.size() ? absl::OkStatus() : absl::DeadlineExceededError("full");
  }

  std::vector<std::string> writes;
  std::size_t capacity = SIZE_MAX;
};

// Returns a regular file that contains `data`, positioned at its start.
Conn MakeFile(std::string_view data) {
  Conn file = ValueOrDie(Conn::Adopt(memfd_create("stream_test", MFD_CLOEXEC)));
  EXPECT_OK(file.Write(data));
  lseek(file.native_handle(), 0, SEEK_SET);
  return file;
}

std::ptrdiff_t CountPipes() {
  return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/fd"),
                               [](const auto& entry) { return entry.is_fifo(); });
}

// Copies `source` to `local`, and expects that `peer` receives `expected`.
void ExpectCopy(InputStream& source, Conn& local, Conn& peer, const std::string& expected) {
  WaitGroup receiver;
  receiver.Go([&] { EXPECT_TRUE(ReadToEnd(peer) == expected); });
  std::size_t bytes_copied = 0;
  EXPECT_OK(Copy(local, source, &bytes_copied));
  EXPECT_EQ(bytes_copied, expected.size());
  EXPECT_OK(local.CloseWrite());
}

TEST(InputStreamTest, ReadFullAndReadAllUseDoRead) {
  StringSource source("0123456789");
  std::string buffer(7, '\0');
  std::size_t bytes_read = 0;
  EXPECT_OK(source.ReadFull(buffer));
  EXPECT_EQ(buffer, "0123456");
  EXPECT_TRUE(HasStatus(source.ReadFull(buffer, &bytes_read), StatusCode::kOutOfRange));
  EXPECT_EQ(bytes_read, 3);

  const std::string data = MakeTestData(2000);
  EXPECT_EQ(ValueOrDie(StringSource(data).ReadAll(2000)), data);
  EXPECT_EQ(ValueOrDie(StringSource(data).ReadAll(SIZE_MAX)), data);
  EXPECT_EQ(ValueOrDie(StringSource("").ReadAll(0)), "");
  EXPECT_TRUE(HasStatus(StringSource(data).ReadAll(1999), StatusCode::kResourceExhausted, "1999"));
}

TEST(InputStreamTest, ReaderReadsAnyStream) {
  StringSource source("first line\r\nsecond\nrest");
  Reader reader(source);
  EXPECT_EQ(ValueOrDie(reader.ReadLine()), "first line");
  EXPECT_EQ(ValueOrDie(reader.ReadUntil('\n')), "second");
  EXPECT_EQ(ValueOrDie(reader.ReadAll(100)), "rest");
}

TEST(WriterTest, CombinesSmallWrites) {
  RecordingSink sink;
  {
    Writer writer(sink, /*capacity=*/4);
    EXPECT_OK(writer.WriteV({"a", "b"}));
    EXPECT_OK(writer.Write("cd"));
    EXPECT_EQ(writer.buffered(), "abcd");
    EXPECT_OK(writer.Write("efghij"));
    EXPECT_OK(writer.Flush());
    EXPECT_OK(writer.Write("k"));
    Writer moved_to = std::move(writer);
    EXPECT_OK(moved_to.Write("l"));
  }
  EXPECT_EQ(sink.writes, (std::vector<std::string>{"abcdefghij", "kl"}));
}

TEST(WriterTest, KeepsUnwrittenBytesAfterFailure) {
  RecordingSink sink;
  sink.capacity = 1;
  Writer writer(sink, /*capacity=*/4);
  EXPECT_OK(writer.Write("abc"));
  std::size_t bytes_written = 1;
  EXPECT_TRUE(HasStatus(writer.Write("de", &bytes_written), StatusCode::kDeadlineExceeded));
  EXPECT_EQ(bytes_written, 0);
  sink.capacity = 3;
  EXPECT_FALSE(writer.Write("def", &bytes_written).ok());
  EXPECT_EQ(bytes_written, 1);
  EXPECT_EQ(sink.writes, (std::vector<std::string>{"a", "bcd"}));
}

WEFT_TEST(StreamTest, AbortResetsTcpConnection) {
  auto [local, peer] = MakeConnectedPair();
  local.Abort();
  EXPECT_TRUE(HasStatus(ReadSome(peer), StatusCode::kUnavailable, "reset"));
}

WEFT_TEST(CopyTest, CopiesFileFromItsOffset) {
  const std::string data = MakeTestData(1 << 20);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    Conn file = MakeFile("header\n" + data);
    Reader reader(file);
    EXPECT_EQ(ValueOrDie(reader.ReadLine()), "header");
    ExpectCopy(reader, local, peer, data);
  });
}

WEFT_TEST(CopyTest, CopiesBetweenConnections) {
  const std::string data = MakeTestData(1 << 20);
  ForEachStreamType([&](Conn& sender, Conn& source) {
    auto [local, peer] = MakeConnectedPair();
    const std::ptrdiff_t pipe_count = CountPipes();
    WaitGroup group;
    group.Go([&] {
      EXPECT_OK(sender.Write(data));
      EXPECT_OK(sender.CloseWrite());
    });
    ExpectCopy(source, local, peer, data);
    EXPECT_EQ(CountPipes(), pipe_count);
  });
}

WEFT_TEST(CopyTest, ContinuesPastUrgentData) {
  auto [sender, source] = MakeConnectedPair();
  auto [local, peer] = MakeConnectedPair();
  const std::string data = MakeTestData(40'000);
  EXPECT_OK(sender.Write(data));
  EXPECT_EQ(send(sender.native_handle(), "!", 1, MSG_OOB), 1);
  EXPECT_OK(sender.Write("end"));
  EXPECT_OK(sender.CloseWrite());
  ExpectCopy(source, local, peer, data + "end");
}

WEFT_TEST(CopyTest, ReportsFailureOfDestination) {
  const std::string data = MakeTestData(kLargeTransferSize);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    Conn file = MakeFile(data);
    std::size_t bytes_copied = 0;
    const CancelScope timeout(Context::Background(), 5ms);
    EXPECT_TRUE(HasStatus(Copy(timeout.context(), local, file, &bytes_copied),
                          StatusCode::kDeadlineExceeded));
    std::string received(bytes_copied, '\0');
    EXPECT_OK(peer.ReadFull(received));
    EXPECT_TRUE(data.starts_with(received));

    WaitGroup closer;
    closer.Go([&] {
      received.resize(100'000);
      EXPECT_OK(peer.ReadFull(received));
      EXPECT_OK(peer.Close());
    });
    EXPECT_FALSE(Copy(local, file).ok());  // It must not raise SIGPIPE.
  });
}

// Copies from a file and from a socket on a thread on which both system calls fail with `error`.
// Returns the two results.
std::pair<absl::Status, absl::Status> CopyWithKernelError(std::uint32_t error) {
  const std::string data = MakeTestData(40'000);
  std::pair<absl::Status, absl::Status> results;
  RunOnPlainThread([&] {
    internal::DenySyscalls({SYS_sendfile, SYS_splice}, error);
    Conn file = MakeFile(data);
    auto [sender, source] = MakeConnectedPair();
    auto [local, peer] = MakeConnectedPair();
    EXPECT_OK(sender.Write(data));
    EXPECT_OK(sender.CloseWrite());
    results = {Copy(local, file), Copy(local, source)};
    EXPECT_OK(local.CloseWrite());
    EXPECT_EQ(ReadToEnd(peer) == data + data, results.first.ok() && results.second.ok());
  });
  return results;
}

TEST(CopyTest, UsesKernelUnlessItRefuses) {
  if (!internal::CanDenySyscalls()) GTEST_SKIP() << "seccomp is not available";
  const auto [file_status, socket_status] = CopyWithKernelError(EIO);
  EXPECT_FALSE(file_status.ok());
  EXPECT_FALSE(socket_status.ok());
  EXPECT_EQ(CopyWithKernelError(EPERM), std::pair(absl::OkStatus(), absl::OkStatus()));
}

}  // namespace
}  // namespace weft::net
