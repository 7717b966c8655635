// net::LibraryScope with Debian's libcurl, hiredis and libpq. Each server is a child process on
// loopback: redis-server, PostgreSQL, or this program with the arguments of RunBarrierServer.

#include <curl/curl.h>
#include <hiredis/hiredis.h>
#include <postgresql/libpq-fe.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <print>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "weft/net/test_support.h"
#include "weft/process/process.h"
#include "weft/syscall/probe.h"

namespace weft::net {
namespace {

using namespace std::string_view_literals;

constexpr int kCallCount = 5000;
constexpr int kMaxThreadCount = 30;
constexpr LibraryOptions kMigrating = {.allow_migration = true};

std::string GetPort(std::string_view address) {
  return std::string(address.substr(address.rfind(':') + 1));
}

std::string FindFreePort() { return GetPort(ValueOrDie(Listen("tcp", "127.0.0.1:0")).address()); }

// Answers no request until `request_count` have arrived, which proves that they were concurrent.
// PostgreSQL itself would need a process for each, so this also speaks the start of its protocol.
int RunBarrierServer(std::string_view protocol, int request_count) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  std::println("{}", listener.address());
  std::fflush(stdout);
  WaitGroup barrier;
  barrier.Add(request_count);
  for (;;) {
    Go([&, conn = ValueOrDie(listener.Accept())]() mutable {
      if (protocol == "postgres") {
        ReadSome(conn).IgnoreError();
        // AuthenticationOk and ReadyForQuery.
        conn.Write("R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I"sv).IgnoreError();
      }
      if (ReadSome(conn).value_or("").empty()) return;
      barrier.Done();
      barrier.Wait();
      // For PostgreSQL: CommandComplete and ReadyForQuery.
      conn.Write(protocol == "postgres" ? "C\0\0\0\x07OK\0Z\0\0\0\x05I"sv
                                        : "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK"sv)
          .IgnoreError();
      ReadSome(conn).IgnoreError();
    });
  }
}

struct BarrierServer {
  BarrierServer(const std::string& protocol, int request_count)
      : process(ValueOrDie(Process::Start(Context::Background(),
                                          {"/proc/self/exe", protocol, absl::StrCat(request_count)},
                                          {.output = Stdio::kPipe}))),
        port(GetPort(ValueOrDie(Reader(process.output()).ReadLine()))) {}

  Process process;
  std::string port;
};

// Runs `call` on `call_count` goroutines, and checks the highest number of threads meanwhile.
void RunConcurrentCalls(int call_count, absl::FunctionRef<void()> call) {
  std::atomic<int> finished_count = 0;
  WaitGroup callers;
  for (int index = 0; index < call_count; ++index) {
    callers.Go([&] {
      const LibraryScope scope(Context::Background(), kMigrating);
      call();
      ++finished_count;
    });
  }
  int max_thread_count = 0;
  SleepUntil([&] {
    max_thread_count = std::max(max_thread_count, CountThreads());
    return finished_count == call_count;
  });
  std::println("{} calls on at most {} threads", call_count, max_thread_count);
  EXPECT_LT(max_thread_count, kMaxThreadCount);
}

// Runs `call`, which would otherwise never return, under a short timeout in each mode.
void RunUnderTimeout(absl::FunctionRef<void()> call) {
  for (const LibraryOptions& options : {LibraryOptions(), kMigrating}) {
    const CancelScope timeout(Context::Background(), 100ms);
    const LibraryScope scope(timeout.context(), options);
    call();
    EXPECT_TRUE(timeout.context().done());
  }
}

absl::StatusOr<std::string> Fetch(const std::string& port) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  const curl_write_callback append = [](char* data, size_t /*size*/, size_t count, void* body) {
    static_cast<std::string*>(body)->append(data, count);
    return count;
  };
  std::string body;
  curl_easy_setopt(curl.get(), CURLOPT_URL, ("http://127.0.0.1:" + port).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  const CURLcode code = curl_easy_perform(curl.get());
  if (code != CURLE_OK) return absl::UnavailableError(curl_easy_strerror(code));
  return body;
}

TEST(CurlTest, ConcurrentCallsHoldNoThreads) {
  weft::Run({.procs = 2}, [] {
    const BarrierServer server("http", kCallCount);
    RunConcurrentCalls(kCallCount, [&] { EXPECT_EQ(ValueOrDie(Fetch(server.port)), "OK"); });
  });
}

WEFT_TEST(CurlTest, ContextEndsResponseWaitAndConnect) {
  const Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0", {.backlog = 1}));
  const std::string port = GetPort(listener.address());
  // The first two connections wait for a response. They fill the backlog, so the next two stall.
  for (int round = 0; round < 2; ++round) {
    RunUnderTimeout([&] { EXPECT_FALSE(Fetch(port).ok()); });
  }
}

using RedisConnection = std::unique_ptr<redisContext, decltype(&redisFree)>;
using RedisReply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

RedisReply RunCommand(const RedisConnection& redis, const char* command) {
  return {static_cast<redisReply*>(redisCommand(redis.get(), command)), freeReplyObject};
}

class RedisServer {
 public:
  RedisServer() {
    SleepUntil([&] { return Connect()->err == 0; });
  }

  RedisConnection Connect() const {
    return {redisConnect("127.0.0.1", std::stoi(port_)), redisFree};
  }

 private:
  const std::string port_ = FindFreePort();
  const Process process_ =
      ValueOrDie(Process::Start(Context::Background(),
                                {"redis-server", "--bind", "127.0.0.1", "--port", port_, "--save",
                                 "", "--tcp-backlog", "8192"},
                                {.output = Stdio::kNull}));
};

TEST(HiredisTest, ConcurrentCallsHoldNoThreads) {
  weft::Run({.procs = 2}, [] {
    const RedisServer server;
    WaitGroup producer;
    producer.Go([&] {
      const RedisConnection redis = server.Connect();
      SleepUntil([&] {
        return std::string_view(RunCommand(redis, "INFO clients")->str)
            .contains(absl::StrCat("blocked_clients:", kCallCount));
      });
      for (int index = 0; index < kCallCount; ++index) RunCommand(redis, "RPUSH list value");
    });
    RunConcurrentCalls(kCallCount, [&] {
      const RedisConnection redis = server.Connect();
      const RedisReply reply = RunCommand(redis, "BLPOP list 0");
      ASSERT_NE(reply, nullptr) << redis->errstr;
      EXPECT_STREQ(reply->element[1]->str, "value");
    });
  });
}

WEFT_TEST(HiredisTest, ContextAndSocketTimeoutReportTheirOwnErrno) {
  const RedisServer server;
  RunUnderTimeout([&] {
    const RedisConnection redis = server.Connect();
    EXPECT_EQ(RunCommand(redis, "BLPOP list 0"), nullptr);
    EXPECT_STREQ(redis->errstr, strerror(ECONNABORTED));
  });
  // Many of these resume on another thread, where hiredis must read that thread's errno.
  RunConcurrentCalls(200, [&] {
    const RedisConnection redis = server.Connect();
    redisSetTimeout(redis.get(), {.tv_sec = 0, .tv_usec = 20'000});
    EXPECT_EQ(RunCommand(redis, "BLPOP list 0"), nullptr);
    EXPECT_STREQ(redis->errstr, strerror(EAGAIN));
  });
}

using PostgresConnection = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using PostgresResult = std::unique_ptr<PGresult, decltype(&PQclear)>;

PostgresConnection ConnectToPostgres(const std::string& port) {
  const std::string settings =
      "host=127.0.0.1 user=test dbname=postgres sslmode=disable gssencmode=disable port=" + port;
  return {PQconnectdb(settings.c_str()), PQfinish};
}

PostgresResult RunQuery(const PostgresConnection& postgres, const std::string& query) {
  return {PQexec(postgres.get(), query.c_str()), PQclear};
}

class PostgresServer {
 public:
  PostgresServer() {
    CHECK(mkdtemp(data_directory_.data()) != nullptr);
    const ProcessOptions options = {.output = Stdio::kNull, .working_directory = data_directory_};
    CHECK(RunProcess(Context::Background(),
                     MakeCommand("initdb", {"--username=test", "--auth=trust", "--no-sync"}),
                     options)
              .ok());
    process_ = ValueOrDie(Process::Start(
        Context::Background(),
        MakeCommand("postgres", {"-h", "127.0.0.1", "-p", port_, "-k", "", "-N", "120"}), options));
    SleepUntil([&] { return PQstatus(Connect().get()) == CONNECTION_OK; });
  }
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer() {
    // SIGKILL would leave its own children running.
    EXPECT_OK(process_->SendSignal(SIGQUIT));
    process_->Wait().IgnoreError();
    std::filesystem::remove_all(data_directory_);
  }

  PostgresConnection Connect() const { return ConnectToPostgres(port_); }

 private:
  std::vector<std::string> MakeCommand(const std::string& program,
                                       const std::vector<std::string>& arguments) const {
    std::vector<std::string> command;
    if (geteuid() == 0) {  // PostgreSQL refuses to run as root.
      const passwd* const user = getpwnam("nobody");
      CHECK_EQ(chown(data_directory_.c_str(), user->pw_uid, user->pw_gid), 0);
      command = {"setpriv", absl::StrCat("--reuid=", user->pw_uid),
                 absl::StrCat("--regid=", user->pw_gid), "--clear-groups"};
    }
    const std::string directory =
        ValueOrDie(RunProcess(Context::Background(), {"pg_config", "--bindir"}));
    command.append_range(std::vector<std::string>{
        absl::StrCat(absl::StripAsciiWhitespace(directory), "/", program), "-D", data_directory_});
    command.append_range(arguments);
    return command;
  }

  // Another user cannot reach Bazel's temporary directory.
  std::string data_directory_ = "/tmp/weft-postgres-XXXXXX";
  const std::string port_ = FindFreePort();
  std::optional<Process> process_;
};

TEST(LibpqTest, ConcurrentCallsHoldNoThreads) {
  weft::Run({.procs = 2}, [] {
    const BarrierServer server("postgres", kCallCount);
    RunConcurrentCalls(kCallCount, [&] {
      const PostgresConnection postgres = ConnectToPostgres(server.port);
      EXPECT_STREQ(PQcmdStatus(RunQuery(postgres, "SELECT").get()), "OK")
          << PQerrorMessage(postgres.get());
    });
  });
}

TEST(LibpqTest, QueriesAndCancellationWorkWithPostgres) {
  constexpr int kConnectionCount = 100;
  weft::Run({.procs = 2}, [] {
    const PostgresServer server;
    const PostgresConnection lock_holder = server.Connect();
    RunQuery(lock_holder, "SELECT pg_advisory_lock(1)");
    WaitGroup unlocker;
    unlocker.Go([&] {
      SleepUntil([&] {
        const auto result = RunQuery(lock_holder, "SELECT FROM pg_locks WHERE NOT granted");
        return PQntuples(result.get()) == kConnectionCount;
      });
      RunQuery(lock_holder, "SELECT pg_advisory_unlock(1)");
    });
    RunConcurrentCalls(kConnectionCount, [&] {
      const std::string id = absl::StrCat(GoroutineId());
      const PostgresResult result =
          RunQuery(server.Connect(), "SELECT " + id + ", pg_advisory_lock_shared(1)");
      EXPECT_STREQ(PQgetvalue(result.get(), 0, 0), id.c_str());
    });

    // A connection that stayed usable would return this query's result for the next one.
    std::array connections = {server.Connect(), server.Connect()};
    int index = 0;
    RunUnderTimeout([&] {
      const PostgresConnection& postgres = connections[index++];
      EXPECT_EQ(PQresultStatus(RunQuery(postgres, "SELECT pg_sleep(1000)").get()),
                PGRES_FATAL_ERROR);
      EXPECT_EQ(PQstatus(postgres.get()), CONNECTION_BAD);
    });
  });
}

}  // namespace
}  // namespace weft::net

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  // Each libcurl handle has a socket and two wake-up descriptors.
  CHECK_GT(limit.rlim_max, rlim_t{3 * weft::net::kCallCount} + 100) << "raise `ulimit -Hn`";
  if (argc == 3) {
    weft::Main({.procs = 1},
               [&] { return weft::net::RunBarrierServer(argv[1], std::stoi(argv[2])); });
  }
  curl_global_init(CURL_GLOBAL_DEFAULT);
  return RUN_ALL_TESTS();
}
