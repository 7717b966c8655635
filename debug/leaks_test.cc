#include "weft/debug/leaks.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "weft/base/test_util.h"
#include "weft/debug/test_support.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/after_func.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/future.h"
#include "weft/sync/select.h"
#include "weft/sync/signal_scope.h"
#include "weft/sync/timer.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// A stale pointer may hide one instance of a leak, so each test plants several.
constexpr int kInstanceCount = 8;

// Each test runs in its own process, because leaked goroutines cannot be cleaned up.
void RunLeakTest(absl::FunctionRef<void()> body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(weft::Run({.procs = 2},
                        [&] {
                          body();
                          _exit(testing::Test::HasFailure() ? 1 : 0);
                        }),
              testing::ExitedWithCode(0), "");
}

// Calls `start` on goroutines that then end, so that the caller's stack gets no stale pointer.
void Plant(absl::FunctionRef<void()> start) {
  for (int i = 0; i < kInstanceCount; ++i) Async(start).Get();
}

// Also prints the result to standard error, where a death test shows it.
std::string DumpLeaksOnceWaiting(int waiting_count) {
  WaitForWaitingGoroutines(waiting_count);
  const absl::StatusOr<std::string> dump = DumpLeakedGoroutines();
  EXPECT_TRUE(dump.ok());
  std::fputs(dump.value_or(dump.status().ToString()).c_str(), stderr);
  return dump.value_or("");
}

TEST(LeaksDeathTest, ReportsEachKindOfChannelWait) {
  RunLeakTest([] {
    // The search must pause the threads of this scope and of its SignalWatcher.
    const SignalScope signal_scope(Context::Background(), {SIGUSR1});
    Plant([] {
      const Chan<int> words;
      Go({.name = "send"}, [words] { words.Send(1); });
      const Chan<std::string> objects(1);
      for (int i = 0; i < 2; ++i) Go({.name = "shared"}, [objects] { objects.Recv(); });
      Go({.name = "select"}, [] {
        const Chan<int> first;
        const Chan<int> second;
        Select(OnRecv(first, [] {}), OnSend(second, 1, [] {}));
      });
      Go({.name = "nil"}, [] { Chan<int>::Nil().Recv(); });
      Go({.name = "private", .private_stack = true}, [] { Chan<int>().Recv(); });
      const Chan<int> ping;
      const Chan<int> pong;
      Go({.name = "cycle"}, [ping, pong] { pong.Send(*ping.Recv()); });
      Go({.name = "cycle"}, [ping, pong] { ping.Send(*pong.Recv()); });
    });
    const std::string dump = DumpLeaksOnceWaiting(8 * kInstanceCount);
    for (const char* name : {"send", "shared", "select", "nil", "private", "cycle"}) {
      EXPECT_CONTAINS(dump, absl::StrCat("\"", name, "\" ["));
    }
    RunOnPlainThread([] { EXPECT_CONTAINS(DumpLeaksOnceWaiting(0), "\"send\" ["); });
  });
}

TEST(LeaksDeathTest, ReportsNoGoroutineThatCanStillBeWoken) {
  RunLeakTest([] {
    const Chan<int> on_callers_stack;
    const CancelScope scope(Context::Background());
    Plant([&] {
      Go([&] { on_callers_stack.Recv(); });
      Go([on_callers_stack] { on_callers_stack.Recv(); });
      Go([] {
        static const Chan<int> global;
        global.Recv();
      });
      // The only handle is on the waiter's stack, and another goroutine borrows it.
      Go([] {
        const Chan<int> lent;
        Go([&lent] {
          Sleep(1h);
          lent.Send(1);
        });
        lent.Recv();
      });
      // The holder of the other handle waits on a channel that is reachable.
      const Chan<int> chained;
      Go([chained] { chained.Recv(); });
      Go([chained, &on_callers_stack] { chained.Send(*on_callers_stack.Recv()); });
      // The other handle is in a closure that has not started.
      const Chan<int> delayed;
      Go([delayed] { delayed.Recv(); });
      AfterFunc(1h, [delayed] { delayed.Send(1); });
      // The other handle is a value in a channel's buffer.
      static const Chan<Chan<int>> mailbox(kInstanceCount);
      const Chan<int> reply;
      mailbox.Send(reply);
      Go([reply] { reply.Recv(); });

      Go([] { Select(OnRecv(Chan<int>(), [] {}), OnTimeout(1h, [] {})); });
      Go([&] { Chan<int>().Recv(scope.context()).IgnoreError(); });
      Go([&] { Chan<int>::Nil().Recv(scope.context()).IgnoreError(); });
      Go([] { Timer(1h).chan().Recv(); });
    });
    EXPECT_EQ(DumpLeaksOnceWaiting(13 * kInstanceCount), "");
  });
}

// Takes the address out of `hidden_address`, where it is inverted, and keeps it in a register.
void HoldInRegister(std::atomic<std::uintptr_t>& hidden_address) {
  const std::uintptr_t address = hidden_address.exchange(0);
#ifdef __x86_64__
  asm volatile("movq %0, %%r12; notq %%r12; 1: pause; jmp 1b" : : "r"(address) : "r12");
#else
  asm volatile("mvn x19, %0; 1: yield; b 1b" : : "r"(address) : "x19");
#endif
}

TEST(LeaksDeathTest, ReferenceInARegisterIsFound) {
  RunLeakTest([] {
    static std::atomic<std::uintptr_t> hidden_address;
    for (const bool is_plain_thread : {false, true}) {
      Go([] {
        const Chan<int> lent;
        hidden_address = ~reinterpret_cast<std::uintptr_t>(&lent);
        lent.Recv();
      });
      SleepUntil([] { return hidden_address != 0; });
      const auto hold = [] { HoldInRegister(hidden_address); };
      is_plain_thread ? std::thread(hold).detach() : Go(hold);
      SleepUntil([] { return hidden_address == 0; });
    }
    Sleep(50ms);  // The holders cannot report that they have inverted the address.
    EXPECT_EQ(DumpLeaksOnceWaiting(2), "");
  });
}

TEST(LeaksDeathTest, FailsIfAThreadBlocksTheSignal) {
  RunLeakTest([] {
    const Chan<int> done;
    const std::jthread thread = StartThreadUntilBlocked([&] {
      const internal::ScopedSignalBlock block(SIGPROF);
      done.Recv();
    });
    EXPECT_CONTAINS(DumpLeakedGoroutines().status().message(), "it must not block SIGPROF");
    done.Close();
  });
}

// A request is briefly the only way to reach its reply channel, at each step of its path.
WEFT_TEST(Leaks, BusyProgramHasNoFalseReport) {
  const Chan<const Chan<int>*> borrowed_requests;
  const Chan<Chan<int>> requests(2);
  std::atomic<bool> done = false;
  WaitGroup servers;
  servers.Go([&] {
    for (const Chan<int>* reply : borrowed_requests) reply->Send(1);
  });
  const std::jthread thread([&] {
    for (const Chan<int>& reply : requests) reply.Send(1);
  });
  WaitGroup clients;
  for (int client = 0; client < 4; ++client) {
    clients.Go([&] {
      while (!done) {
        const Chan<int> reply;
        borrowed_requests.Send(&reply);
        reply.Recv();
        requests.Send(reply);
        reply.Recv();
        Go([reply] { reply.Send(1); });
        reply.Recv();
      }
    });
  }
  for (int round = 0; round < 20; ++round) {
    Sleep(500us);
    const absl::StatusOr<std::string> dump = DumpLeakedGoroutines();
    EXPECT_EQ(dump.value_or(dump.status().ToString()), "");
  }
  done = true;
  clients.Wait();
  borrowed_requests.Close();
  requests.Close();
}

}  // namespace
}  // namespace weft
