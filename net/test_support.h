// Helpers for the tests of connections. Every socket is on loopback or in the Unix domain.

#ifndef WEFT_NET_TEST_SUPPORT_H_
#define WEFT_NET_TEST_SUPPORT_H_

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "weft/net/net.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

#define EXPECT_OK(status) EXPECT_EQ((status), absl::OkStatus())
#define ASSERT_OK(status) ASSERT_EQ((status), absl::OkStatus())

namespace weft::net {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace): for tests only
using StatusCode = absl::StatusCode;

// This exceeds the buffers of both ends of a MakeConnectedPair, so a write of this size blocks.
inline constexpr std::size_t kLargeTransferSize = 2 << 20;

template <class T>
T ValueOrDie(absl::StatusOr<T> result,
             std::source_location location = std::source_location::current()) {
  CHECK(result.ok()) << location.file_name() << ":" << location.line() << ": " << result.status();
  return *std::move(result);
}

// Succeeds if `status` has `code`, and its message contains `substring`.
inline testing::AssertionResult HasStatus(const absl::Status& status, StatusCode code,
                                          std::string_view substring = "") {
  if (status.code() == code && status.message().contains(substring)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status;
}

template <class T>
testing::AssertionResult HasStatus(const absl::StatusOr<T>& result, StatusCode code,
                                   std::string_view substring = "") {
  return HasStatus(result.status(), code, substring);
}

inline std::string MakeUniqueUnixAddress() {
  static std::atomic<int> count = 0;
  return absl::StrCat("@weft-test-", getpid(), "-", Now().time_since_epoch().count(), "-", ++count);
}

inline bool HasIpv6() { return Listen("tcp6", "[::1]:0").ok(); }

// Returns a client and the server's end of its connection, both with small buffers.
inline std::pair<Conn, Conn> MakeConnectedPair(std::string_view network = "tcp",
                                               std::string_view address = "127.0.0.1:0") {
  Listener listener = ValueOrDie(Listen(network, address));
  EXPECT_OK(listener.SetReadBuffer(128 << 10));
  Conn client = ValueOrDie(Dial(network, listener.address()));
  Conn server = ValueOrDie(listener.Accept());
  for (Conn* conn : {&client, &server}) EXPECT_OK(conn->SetWriteBuffer(128 << 10));
  return {std::move(client), std::move(server)};
}

// Calls `body` with the two ends of each type of stream, until it fails.
inline void ForEachStreamType(absl::FunctionRef<void(Conn& local, Conn& peer)> body) {
  const auto run_body = [&](std::string_view type_name, std::pair<Conn, Conn> ends) {
    if (testing::Test::HasFailure()) return;
    body(ends.first, ends.second);
    EXPECT_FALSE(testing::Test::HasFailure()) << "the failures above happened on " << type_name;
  };
  run_body("tcp", MakeConnectedPair());
  if (HasIpv6()) run_body("tcp6", MakeConnectedPair("tcp6", "[::1]:0"));
  run_body("unix", MakeConnectedPair("unix", MakeUniqueUnixAddress()));
  run_body("a Pipe", Pipe());
}

inline absl::StatusOr<std::string> ReadSome(Conn& conn,
                                            const Context& context = Context::Background()) {
  std::string bytes(4096, '\0');
  const absl::StatusOr<std::size_t> size = conn.Read(context, bytes);
  if (!size.ok()) return size.status();
  bytes.resize(*size);
  return bytes;
}

inline std::string ReadToEnd(Conn& conn) {
  std::string data;
  for (std::string chunk; !(chunk = ValueOrDie(ReadSome(conn))).empty();) data += chunk;
  return data;
}

// Returns non-repeating data, so that a comparison detects lost or reordered bytes.
inline std::string MakeTestData(std::size_t size) {
  std::string bytes;
  for (int i = 0; bytes.size() < size; ++i) absl::StrAppend(&bytes, i, " ");
  bytes.resize(size);
  return bytes;
}

inline std::ptrdiff_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// Sets the soft limit on open descriptors for a scope.
class ScopedDescriptorLimit {
 public:
  explicit ScopedDescriptorLimit(rlim_t limit) {
    getrlimit(RLIMIT_NOFILE, &old_limit_);
    const rlimit new_limit = {.rlim_cur = limit, .rlim_max = old_limit_.rlim_max};
    applied_ = setrlimit(RLIMIT_NOFILE, &new_limit) == 0;
  }
  ScopedDescriptorLimit(const ScopedDescriptorLimit&) = delete;
  ScopedDescriptorLimit& operator=(const ScopedDescriptorLimit&) = delete;
  ~ScopedDescriptorLimit() { setrlimit(RLIMIT_NOFILE, &old_limit_); }

  bool applied() const { return applied_; }

 private:
  rlimit old_limit_{};
  bool applied_ = false;
};

}  // namespace weft::net

#endif  // WEFT_NET_TEST_SUPPORT_H_
