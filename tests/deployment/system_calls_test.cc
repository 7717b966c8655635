// Runs the whole runtime under a seccomp filter that allows only the documented system calls. If it
// dies of SIGSYS, `strace -f` shows the call to add to docs/deployment.md.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "weft/gc/gc.h"
#include "weft/net/net.h"
#include "weft/stack/testing/kernel.h"
#include "weft/testing/test_util.h"
#include "weft/tests/deployment/child_process.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kDocumentedSystemCalls[] = {
#include "weft/tests/deployment/documented_system_calls.inc"
};

// Any other call kills the process, as under systemd's SystemCallFilter.
void AllowOnlyDocumentedSystemCalls() {
  std::vector<sock_filter> program = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const std::uint32_t number : kDocumentedSystemCalls) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
  const sock_fprog filter{.len = static_cast<std::uint16_t>(program.size()),
                          .filter = program.data()};
  WEFT_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  WEFT_CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

void ExerciseScheduler() {
  const ScopedBusyGoroutines busy_goroutines(Procs() + 1);
  RunInParallel(8, [](int /*index*/) { poll(nullptr, 0, 5); });
  WaitGroup().Go({.pin_thread = true}, [] { Sleep(1ms); });  // Its thread exits.
  EXPECT_TRUE(StopTheWorld([] {}).ok());
  SetProcs(3);
  const SignalWatcher watcher{SIGUSR1};
  std::raise(SIGUSR1);
  EXPECT_EQ(watcher.chan().Recv(), SIGUSR1);
}

void ExerciseStacks() {
  const StackMeter meter;
  CallAtDepth(200, [] {});
  EXPECT_GE(meter.high_water_mark(), 200U << 10);
  EXPECT_LT(meter.high_water_mark(), 400U << 10);
  EXPECT_EQ(WithStack(16 << 20, [] { return CallAtDepth(10, [] {}); }), 10);

  const Chan<bool> release;
  WaitGroup group;
  for (int i = 0; i < 100; ++i) {
    group.Go({.private_stack = true}, [release] {
      CallAtDepth(100, [] {});
      release.Recv();
    });
  }
  // The scavenger shrinks or packs them.
  SleepUntil([] { return ReadStackUsage().resident_bytes > (8U << 20); });
  RepeatUntil([] { return ReadStackUsage().resident_bytes < (4U << 20); }, [] { Sleep(50ms); });
  release.Close();
}

void ExerciseStreams(const char* network, const std::string& address) {
  constexpr int kConnectionCount = 8;
  net::Listener listener = net::Listen(network, address).value();
  RunInParallel(2 * kConnectionCount, [&](int index) {
    net::Conn conn =
        (index % 2 == 0 ? listener.Accept() : net::Dial(network, listener.address())).value();
    for (int round = 0; round < 20; ++round) {
      std::array<char, 4> buffer;
      EXPECT_TRUE((round == 0 ? conn.WriteV({"pi", "ng"}) : conn.Write("ping")).ok());
      EXPECT_TRUE(conn.ReadFull(buffer).ok());
    }
    conn.CloseWrite().IgnoreError();  // The peer may have closed the connection.
  });
}

void ExerciseDatagrams() {
  net::PacketConn conn = net::ListenPacket("udp", "127.0.0.1:0").value();
  std::array<char, 4> buffer;
  EXPECT_TRUE(conn.WriteTo("ping", conn.local_address()).ok());
  EXPECT_EQ(conn.ReadFrom(buffer).value().size, 4U);
}

void ExercisePipe() {
  std::array<int, 2> descriptors;
  ASSERT_EQ(pipe(descriptors.data()), 0);
  net::Conn reader = net::Conn::Adopt(descriptors[0]).value();
  net::Conn writer = net::Conn::Adopt(descriptors[1]).value();
  std::array<char, 4> buffer;
  EXPECT_TRUE(writer.Write("ping").ok());
  EXPECT_TRUE(reader.ReadFull(buffer).ok());
}

void ExerciseRuntime() {
  EXPECT_TRUE(StartTrace(testing::TempDir() + "/trace.json").ok());
  ExerciseScheduler();
  EXPECT_TRUE(StopTrace().ok());
  EXPECT_TRUE(RecordProfile(Context::Background(), ProfileKind::kCpu, 20ms).ok());
  ExerciseStacks();
  ExerciseStreams("tcp", "127.0.0.1:0");
  ExerciseStreams("unix", "@weft-test-" + std::to_string(getpid()));
  ExerciseDatagrams();
  ExercisePipe();
  const gc::Ptr<int> number = gc::New<int>(7);
  gc::ReleaseMemory();
  EXPECT_EQ(*number, 7);
  EXPECT_TRUE(DumpGoroutines().contains("main"));
  EXPECT_GT(ReadStats().threads, 0);
}

void RunUnderFilter() {
  AllowOnlyDocumentedSystemCalls();
  weft::Main([] {
    ExerciseRuntime();
    return testing::Test::HasFailure() ? 1 : 0;
  });
}

TEST(SystemCalls, DocumentedListIsSufficient) { RunInChildProcess(RunUnderFilter); }

TEST(SystemCalls, DocumentedListIsSufficientOnOldKernel) {
  RunInChildProcess([] {
    stack_testing::DenyGuardRegions();
    RunUnderFilter();
  });
}

TEST(SystemCallsDeathTest, DocumentedListIsSufficientForFatalError) {
  const auto overflow_stack = [] {
    AllowOnlyDocumentedSystemCalls();
    weft::Main([] { CallAtDepth(1 << 20, [] {}); });
  };
  EXPECT_FATAL(overflow_stack(), "stack overflow.*CallAtDepth");
}

TEST(SystemCallsDeathTest, FilterKillsProcessForOtherCall) {
  const auto make_undocumented_call = [] {
    AllowOnlyDocumentedSystemCalls();
    syscall(SYS_mincore, nullptr, 0, nullptr);
  };
  EXPECT_EXIT(make_undocumented_call(), testing::KilledBySignal(SIGSYS), "");
}

}  // namespace
}  // namespace weft
