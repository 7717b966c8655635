#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest-spi.h"
#include "gtest/gtest.h"
#include "weft/net/net.h"
#include "weft/testing/simulate.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

void ExpectError(const absl::Status& status, absl::StatusCode code,
                 std::initializer_list<const char*> parts) {
  EXPECT_EQ(status.code(), code) << status;
  for (const char* part : parts) {
    EXPECT_TRUE(absl::StrContains(status.message(), part)) << part << " is not in " << status;
  }
}

[[gnu::noinline]] void ReceiveForever() { EXPECT_EQ(Chan<int>().Recv(), 1); }

TEST(Errors, DeadlockHasTheSeedAndStacks) {
  const absl::Status status = sim::Simulate(7, [] {
    Sleep(90s);
    Async({.name = "reader"}, &ReceiveForever).Get();
  });
  ExpectError(status, absl::StatusCode::kAborted,
              {"seed 7: deadlock", "1m30s", "reader", "chan receive", "ReceiveForever"});
  EXPECT_EQ(sim::FailingSeed(status), 7);
  EXPECT_EQ(sim::FailingSeed(absl::OkStatus()), std::nullopt);
}

TEST(Errors, LeakHasTheStacks) {
  ExpectError(sim::Explore(5, [] { Go(&ReceiveForever); }), absl::StatusCode::kAborted,
              {"seed 1: leak", "1 goroutine has", "ReceiveForever", "WEFT_SEED=1"});
}

TEST(Errors, GoroutineThatSleepsForeverIsLeaked) {
  const auto leak = [] {
    Go([] {
      for (;;) Sleep(1s);
    });
  };
  ExpectError(sim::Simulate(1, leak), absl::StatusCode::kAborted, {"leak", "sleep"});
}

TEST(Errors, Livelock) {
  const auto spin = [] {
    const NoPreempt no_preempt;
    for (;;) PreemptPoint();
  };
  ExpectError(sim::Simulate({.max_steps = 5000}, 3, spin), absl::StatusCode::kResourceExhausted,
              {"seed 3: livelock", "5000 steps", "main"});
}

TEST(Errors, PropagateFromBody) {
  const auto fail_third = [] {
    return sim::Seed() == 3 ? absl::NotFoundError("no key") : absl::OkStatus();
  };
  ExpectError(sim::Explore(9, fail_third), absl::StatusCode::kNotFound, {"seed 3: no key"});
  ExpectError(sim::Simulate(4, [] { throw std::runtime_error("boom"); }),
              absl::StatusCode::kUnknown, {"seed 4: an exception", "boom"});
}

TEST(Errors, FailedExpectationFailsTheTestAndNamesItsSeed) {
  absl::Status status;
  const auto explore = [&] {
    status = sim::Explore(100, [] {
      Go({.name = "bystander"}, [] { Sleep(1s); });
      EXPECT_LT(sim::Seed(), 5) << "too high";
    });
  };
  EXPECT_NONFATAL_FAILURE(explore(), "too high\nin the simulation with seed 5");
  ExpectError(status, absl::StatusCode::kAborted,
              {"seed 5", "simulate_errors_test.cc", "too high", "bystander"});
}

TEST(Errors, AnotherRuntimeIsAlive) {
  ExpectError(weft::Run([] { return sim::Simulate(1, [] {}); }),
              absl::StatusCode::kFailedPrecondition, {"runtime is alive"});
  ExpectError(sim::Simulate(1, [] { return sim::Explore(1, [] {}); }),
              absl::StatusCode::kFailedPrecondition, {"inside another"});
}

TEST(Errors, BadArguments) {
  ExpectError(sim::Explore(0, [] {}), absl::StatusCode::kInvalidArgument, {"at least 1 run"});
  ExpectError(sim::Explore({.max_steps = 0}, 1, [] {}), absl::StatusCode::kInvalidArgument,
              {"max_steps"});
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST(WeftSeed, SelectsSingleSeed) {
  std::vector<std::uint64_t> seeds;
  const auto explore_with = [&](const char* value) {
    setenv("WEFT_SEED", value, 1);
    absl::Status status = sim::Explore(2, [&] { seeds.push_back(sim::Seed()); });
    unsetenv("WEFT_SEED");
    return status;
  };
  for (const char* valid : {" 123 ", "18446744073709551615", ""}) {
    EXPECT_EQ(explore_with(valid), absl::OkStatus());
  }
  for (const char* invalid : {"12x", "-1", "18446744073709551616"}) {
    ExpectError(explore_with(invalid), absl::StatusCode::kInvalidArgument, {"WEFT_SEED", invalid});
  }
  EXPECT_EQ(seeds, (std::vector<std::uint64_t>{123, UINT64_MAX, 1, 2}));
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(AbandonedGoroutines, ReleaseTheirStacks) {
  if (internal::kAddressSanitizer) GTEST_SKIP() << "the stacks are kept for LeakSanitizer";
  std::set<const void*> frames;
  const auto wait = [&] {
    frames.insert(__builtin_frame_address(0));
    Chan<int>::Nil().Recv();
  };
  for (int seed = 0; seed < 100; ++seed) {
    EXPECT_FALSE(sim::Simulate(seed, [&] { Async(wait).Get(); }).ok());
  }
  EXPECT_LT(frames.size(), 20);
}

TEST(AbandonedGoroutines, LeaveSharedChannelUsable) {
  const Chan<std::string> shared;
  for (int seed = 0; seed < 10; ++seed) {
    const absl::Status status = sim::Simulate(seed, [&] {
      Go([&] { shared.Recv(); });
      Go([&] { Select(OnRecv(shared, [] {}), OnRecv(Chan<int>(), [] {})); });
      Go([&] {
        const CancelScope scope(Context::Background());
        shared.Recv(scope.context()).IgnoreError();
      });
    });
    ExpectError(status, absl::StatusCode::kAborted, {"3 goroutines"});
  }
  weft::Run([&] {
    Go([&] { shared.Send("still works"); });
    EXPECT_EQ(shared.Recv(), "still works");
  });
}

template <class F>
void ExpectDeath(F body, const std::string& message) {
  const auto from_third_seed = [&] {
    if (sim::Seed() >= 3) body();
  };
  EXPECT_DEATH(sim::Explore(1000, from_third_seed).IgnoreError(), message);
}

TEST(DeathTest, CrashNamesItsSeed) {
  const auto send_on_closed = [] {
    const Chan<int> chan(1);
    Go([chan] { chan.Close(); });
    chan.Send(1);
  };
  ExpectDeath(send_on_closed, "send on closed channel\n.*WEFT_SEED=[0-9]+");
  ExpectDeath([] { Go([] { throw std::runtime_error("boom"); }); }, "boom\n.*WEFT_SEED=3");
  ExpectDeath([] { std::abort(); }, "WEFT_SEED=3");
  ExpectDeath([] { std::raise(SIGSEGV); }, "WEFT_SEED=3");
  const auto fail_then_crash = [] {
    ADD_FAILURE() << "the cause";
    std::abort();
  };
  ExpectDeath(fail_then_crash, "WEFT_SEED=3.*the cause");
}

TEST(DeathTest, RealIo) {
  std::array<int, 2> pipe_fds{};
  ASSERT_EQ(pipe(pipe_fds.data()), 0);
  char byte = 0;
  ExpectDeath([&] { EXPECT_EQ(read(pipe_fds[0], &byte, 1), 1); },
              "read was called in a simulation");
  ExpectDeath([] { Blocking([] { poll(nullptr, 0, 1); }); }, "poll was called in a simulation");
  ExpectDeath([] { std::this_thread::sleep_for(1ms); }, "use weft::Sleep");
  ExpectDeath([] { const SignalWatcher watcher({SIGUSR1}); }, "SignalWatcher was called");
  ExpectDeath([] { net::Listen("tcp", "127.0.0.1:0").IgnoreError(); }, "called in a simulation");
  ExpectDeath([] { net::Dial("unix", "@weft-test-nobody").IgnoreError(); },
              "called in a simulation");
  ExpectDeath([] { net::Listen("tcp", "localhost:0").IgnoreError(); }, "the resolver was called");
  ExpectDeath([&] { net::WaitFd(pipe_fds[0], POLLIN).IgnoreError(); }, "called in a simulation");
  for (const int fd : pipe_fds) close(fd);
}

TEST(DeathTest, ForeignThread) {
  const auto wake = [] {
    const Chan<int> chan;
    Go([chan] { chan.Recv(); });
    sim::WaitUntilBlocked();
    std::thread([&] { chan.Send(1); }).join();
  };
  const auto wake_thread = [] {
    const Chan<int> chan;
    std::thread([chan] { chan.Recv(); }).detach();
    while (chan.TrySend(1) != SendResult::kSent) std::this_thread::yield();
  };
  ExpectDeath(wake, "outside the simulation woke a goroutine.*WEFT_SEED=3");
  ExpectDeath(wake_thread, "woke a thread outside the simulation");
  ExpectDeath([] { std::thread([] { Go([] {}); }).join(); }, "outside the simulation started a g");
  ExpectDeath([] { std::thread([] { Timer(1s).Stop(); }).join(); }, "started a timer");
}

template <class Lock>
void ContendAcrossAWait() {
  Lock mutex;
  const std::lock_guard lock(mutex);
  Async([&] { const std::lock_guard second_lock(mutex); }).Get();
}

TEST(DeathTest, BlockedThread) {
  ExpectDeath(&ContendAcrossAWait<std::mutex>, "goroutine 2 needs a std::mutex.*goroutine 1 holds");
  ExpectDeath(&ContendAcrossAWait<std::recursive_mutex>, "goroutine 2 needs a std::mutex");
  const auto spin = [] {
    for (const std::atomic<bool> flag{false}; !flag;) {
    }
  };
  EXPECT_DEATH(sim::Simulate({.stall_limit = 500ms}, 3, spin).IgnoreError(),
               "goroutine 1 has occupied .* without calling weft.*seed 3");
}

TEST(DeathTest, Misuse) {
  EXPECT_DEATH(sim::WaitUntilBlocked(), "sim::WaitUntilBlocked was used outside a simulation");
  ExpectDeath([] { weft::Run([] {}); }, "already alive");
}

}  // namespace
}  // namespace weft
