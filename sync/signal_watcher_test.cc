#include "weft/sync/signal_watcher.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/signal_scope.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

bool RelayThreadExists() {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "weft-signals") return true;
  }
  return false;
}

WEFT_TEST(SignalWatcherTest, EveryWatcherGetsItsOwnSignals) {
  const SignalWatcher both{SIGUSR1, SIGUSR2};
  const SignalWatcher second{SIGUSR2, SIGUSR2};
  kill(getpid(), SIGUSR1);
  EXPECT_EQ(both.chan().Recv(), SIGUSR1);
  kill(getpid(), SIGUSR2);
  EXPECT_EQ(both.chan().Recv(), SIGUSR2);
  EXPECT_EQ(second.chan().Recv(), SIGUSR2);
  EXPECT_EQ(second.chan().size(), 0);
}

WEFT_TEST(SignalWatcherTest, DestructorClosesChannel) {
  WaitGroup group;
  const SignalWatcher watcher{SIGUSR1};
  GoUntilParked(group, [signals = watcher.chan()] { EXPECT_EQ(signals.Recv(), std::nullopt); });
}

TEST(SignalWatcherTest, LastWatcherRestoresHandlerAndStopsThread) {
  static volatile std::sig_atomic_t handled;
  handled = 0;
  const auto original = std::signal(SIGUSR1, [](int) { handled = 1; });
  std::optional<SignalWatcher> first(std::in_place, std::array{SIGUSR1});
  {
    const SignalWatcher second{SIGUSR1};
    first.reset();
    std::raise(SIGUSR1);
    EXPECT_EQ(second.chan().Recv(), SIGUSR1);
    EXPECT_EQ(handled, 0);
    EXPECT_TRUE(RelayThreadExists());
  }
  std::raise(SIGUSR1);
  EXPECT_EQ(handled, 1);
  SleepUntil([] { return !RelayThreadExists(); });
  std::signal(SIGUSR1, original);
}

TEST(SignalWatcherTest, FullChannelLosesNoOtherSignal) {
  const SignalWatcher watcher{SIGUSR1, SIGUSR2};
  const Chan<int>& signals = watcher.chan();
  SleepUntil([&] { return std::raise(SIGUSR1) == 0 && signals.size() == signals.capacity(); });
  const SignalWatcher second_watcher{SIGUSR2};
  std::raise(SIGUSR2);
  EXPECT_EQ(second_watcher.chan().Recv(), SIGUSR2);
  SleepUntil([&] { return signals.TryRecv() == SIGUSR2; });
}

TEST(SignalWatcherTest, DoesNotInterruptARead) {
  const SignalWatcher watcher{SIGUSR1};
  std::array<int, 2> pipe_fds{};
  ASSERT_EQ(pipe(pipe_fds.data()), 0);
  char byte = 0;
  std::jthread reader([&] { EXPECT_EQ(read(pipe_fds[0], &byte, 1), 1); });
  for (int i = 0; i < 20; ++i) {
    pthread_kill(reader.native_handle(), SIGUSR1);
    EXPECT_EQ(watcher.chan().Recv(), SIGUSR1);
  }
  EXPECT_EQ(write(pipe_fds[1], "x", 1), 1);
  reader.join();
  for (const int fd : pipe_fds) close(fd);
}

TEST(SignalWatcherTest, OutlivesARuntime) {
  const SignalWatcher watcher{SIGUSR1};
  weft::Run([&] { GoUntilParked([&] { watcher.chan().Recv(); }); });
  std::raise(SIGUSR1);
  EXPECT_EQ(weft::Run([&] { return watcher.chan().Recv(); }), SIGUSR1);
}

TEST(SignalWatcherDeathTest, NamesBadSignals) {
  EXPECT_FATAL(SignalWatcher{SIGKILL}, "cannot watch SIGKILL: it cannot be caught");
  EXPECT_FATAL(SignalWatcher{SIGSEGV}, "cannot watch SIGSEGV: it reports a fault");
  EXPECT_FATAL(SignalWatcher{SIGURG}, "cannot watch SIGURG: the runtime preempts");
  EXPECT_FATAL(SignalWatcher{0}, "cannot watch 0: it is not a signal");
  EXPECT_FATAL(SignalWatcher{-3}, "cannot watch -3: it is not a signal");
  EXPECT_FATAL(SignalWatcher{NSIG}, "it is not a signal");
  EXPECT_FATAL(SignalWatcher{std::span<const int>()}, "needs at least one signal");
}

void ExpectSignalCancelsContext() {
  const SignalScope scope(Context::Background(), {SIGUSR1, SIGUSR2});
  EXPECT_FALSE(scope.context().done());
  kill(getpid(), SIGUSR2);
  scope.context().Wait();
  EXPECT_EQ(scope.context().cause(), absl::CancelledError("received SIGUSR2"));
  raise(SIGUSR1);  // It is still handled, so the process survives.
}

WEFT_TEST(SignalScopeTest, SignalCancelsContext) { ExpectSignalCancelsContext(); }

TEST(SignalScopeTest, WorksWithoutRuntime) { ExpectSignalCancelsContext(); }

TEST(SignalScopeTest, EndsWithParentAndWithScope) {
  const CancelScope parent(Context::Background());
  std::optional<SignalScope> scope(std::in_place, parent.context(), std::array{SIGUSR1});
  const Context first_context = scope->context();
  scope.emplace(parent.context(), std::array{SIGUSR1});
  EXPECT_TRUE(first_context.done());
  EXPECT_FALSE(scope->context().done());
  parent.Cancel();
  EXPECT_TRUE(scope->context().done());
}

}  // namespace
}  // namespace weft
