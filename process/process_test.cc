#include "weft/process/process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "weft/base/deny_syscalls.h"
#include "weft/net/test_support.h"
#include "weft/syscall/probe.h"

namespace weft {
namespace {

using namespace weft::net;  // NOLINT(google-build-using-namespace): it includes the test helpers

// The child runs until its input is closed.
Process StartCat(const Context& context = Context::Background()) {
  return ValueOrDie(
      Process::Start(context, {"cat"}, {.input = Stdio::kPipe, .output = Stdio::kPipe}));
}

absl::StatusOr<std::string> RunShell(const std::string& script, ProcessOptions options = {}) {
  return RunProcess(Context::Background(), {"/bin/sh", "-c", script}, std::move(options));
}

// A zombie also exists.
bool ProcessExists(pid_t pid) { return kill(pid, 0) == 0; }

WEFT_TEST(ProcessTest, PassesArgumentsWithoutInterpretation) {
  EXPECT_EQ(ValueOrDie(RunProcess(Context::Background(), {"printf", "<%s>", "a b", "$HOME;*", ""})),
            "<a b><$HOME;*><>");
}

WEFT_TEST(ProcessTest, TransfersLargeDataInBothDirections) {
  const Process cat = StartCat();
  const std::string sent = MakeTestData(kLargeTransferSize);
  WaitGroup writer;
  writer.Go([&] {
    EXPECT_OK(cat.input().Write(sent));
    EXPECT_OK(cat.input().Close());
  });
  EXPECT_TRUE(ReadToEnd(cat.output()) == sent);
  EXPECT_OK(cat.Wait());
  EXPECT_EQ(cat.exit_code(), 0);
}

WEFT_TEST(ProcessTest, OutputCanBeInputOfAnotherProcess) {
  const Process first = StartCat();
  const Process second =
      ValueOrDie(Process::Start(Context::Background(), {"cat"},
                                {.input = first.output().native_handle(), .output = Stdio::kPipe}));
  for (const char byte : {'a', 'b'}) {
    EXPECT_OK(first.input().Write({&byte, 1}));
    char received = 0;
    EXPECT_OK(second.output().ReadFull({&received, 1}));
    EXPECT_EQ(received, byte);
  }
}

WEFT_TEST(ProcessTest, AppliesOptions) {
  EXPECT_EQ(ValueOrDie(RunShell("echo $NAME$HOME; pwd >&2; read line || echo empty",
                                {.error = Stdio::kOutput,
                                 .working_directory = "/",
                                 .environment = {{std::string("NAME=a=b")}}})),
            "a=b\n/\nempty\n");

  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Conn read_end = ValueOrDie(Conn::Adopt(ends[0]));
  EXPECT_EQ(ValueOrDie(RunShell("echo out; echo error >&2", {.error = ends[1]})), "out\n");
  close(ends[1]);
  EXPECT_EQ(ReadToEnd(read_end), "error\n");
}

WEFT_TEST(ProcessTest, ReportsExitCodeAndSignal) {
  EXPECT_TRUE(HasStatus(RunShell("exit 3"), StatusCode::kUnknown,
                        "process \"/bin/sh\": exited with code 3"));
  const Process cat = StartCat();
  EXPECT_EQ(cat.exit_code(), std::nullopt);
  EXPECT_OK(cat.SendSignal(SIGTERM));
  EXPECT_TRUE(HasStatus(cat.Wait(), StatusCode::kUnknown, "killed by SIGTERM"));
  EXPECT_EQ(cat.termination_signal(), SIGTERM);
  EXPECT_TRUE(HasStatus(cat.SendSignal(SIGTERM), StatusCode::kFailedPrecondition, "has ended"));
}

WEFT_TEST(ProcessTest, RejectsInvalidInputWithoutLeak) {
  EXPECT_OK(RunShell("true").status());
  const auto start = [](const std::vector<std::string>& arguments, const ProcessOptions& options) {
    return Process::Start(Context::Background(), arguments, options).status();
  };
  const std::ptrdiff_t descriptor_count = CountDescriptors();
  EXPECT_TRUE(HasStatus(start({"/missing"}, {.input = Stdio::kPipe, .output = Stdio::kPipe}),
                        StatusCode::kNotFound, "start \"/missing\""));
  EXPECT_TRUE(HasStatus(start({"true"}, {.working_directory = "/missing"}), StatusCode::kNotFound,
                        "working directory"));
  EXPECT_TRUE(HasStatus(start({"true"}, {.input = Stdio::kPipe, .output = -1}),
                        StatusCode::kFailedPrecondition, "descriptor -1"));
  for (const absl::Status& status : {start({}, {}), start({"true", std::string(1, '\0')}, {}),
                                     start({"true"}, {.environment = {{std::string("NAME")}}}),
                                     start({"true"}, {.input = Stdio::kOutput}),
                                     RunShell("true", {.error = Stdio::kPipe}).status()}) {
    EXPECT_TRUE(HasStatus(status, StatusCode::kInvalidArgument));
  }
  EXPECT_EQ(CountDescriptors(), descriptor_count);
}

WEFT_TEST(ProcessTest, RunProcessLimitsOutputAndDuration) {
  EXPECT_TRUE(HasStatus(RunProcess(Context::Background(), {"yes"}, {}, 1000),
                        StatusCode::kResourceExhausted, "longer than 1000 bytes"));
  const CancelScope timeout(Context::Background(), 20ms);
  EXPECT_TRUE(
      HasStatus(RunProcess(timeout.context(), {"sleep", "1000"}), StatusCode::kDeadlineExceeded));
}

void ExpectContextKillsAndReaps() {
  const CancelScope scope(Context::Background());
  const Process cat = StartCat(scope.context());
  const CancelScope timeout(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(cat.Wait(timeout.context()), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(ProcessExists(cat.pid()));
  scope.Cancel();
  SleepUntil([&] { return !ProcessExists(cat.pid()); });
  EXPECT_TRUE(HasStatus(cat.Wait(), StatusCode::kCancelled));
  EXPECT_EQ(cat.termination_signal(), SIGKILL);
}

WEFT_TEST(ProcessTest, ContextKillsAndReapsChild) { ExpectContextKillsAndReaps(); }

TEST(ProcessTest, WorksWithoutRuntime) { ExpectContextKillsAndReaps(); }

TEST(ProcessTest, WorksWithoutPidfd) {
  if (!internal::CanDenySyscalls()) GTEST_SKIP() << "seccomp is not available";
  RunOnPlainThread([] {
    internal::DenySyscalls({SYS_pidfd_open}, ENOSYS);
    ExpectContextKillsAndReaps();
    EXPECT_EQ(ValueOrDie(RunShell("echo done")), "done\n");
  });
}

WEFT_TEST(ProcessTest, DestructorKillsAndReapsChild) {
  const CancelScope scope(Context::Background());
  const pid_t pid = ValueOrDie(Process::Start(scope.context(), {"sleep", "1000"})).pid();
  EXPECT_FALSE(ProcessExists(pid));
}

TEST(ProcessTest, ResetsIgnoredSigpipeAndReportsIgnoredSigchld) {
  const sighandler_t pipe_handler = signal(SIGPIPE, SIG_IGN);
  EXPECT_TRUE(HasStatus(RunShell("kill -PIPE $$"), StatusCode::kUnknown, "SIGPIPE"));
  signal(SIGPIPE, pipe_handler);
  const sighandler_t child_handler = signal(SIGCHLD, SIG_IGN);
  EXPECT_TRUE(HasStatus(RunShell("true"), StatusCode::kFailedPrecondition, "SIGCHLD is ignored"));
  signal(SIGCHLD, child_handler);
}

TEST(ProcessTest, WaitHoldsNoThread) {
  constexpr int kProcessCount = 40;
  weft::Run({.procs = 2}, [] {
    const CancelScope scope(Context::Background());
    std::vector<Process> processes;
    processes.reserve(kProcessCount);
    WaitGroup waiters;
    for (int index = 0; index < kProcessCount; ++index) {
      const Process& cat = processes.emplace_back(StartCat(scope.context()));
      GoUntilParked(waiters, [&cat] { EXPECT_OK(cat.Wait()); });
    }
    EXPECT_LT(CountThreads(), kProcessCount / 2);
    for (const Process& cat : processes) EXPECT_OK(cat.input().Close());
  });
}

}  // namespace
}  // namespace weft
