// Tests that an object that only a goroutine's stack references stays alive, in each state that the
// goroutine can be in.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>

#include "weft/gc/test_support.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/stack_usage.h"
#include "weft/scheduler/with_stack.h"
#include "weft/scheduler/world.h"
#include "weft/sync/chan.h"
#include "weft/sync/future.h"
#include "weft/testing/test_util.h"

namespace weft::gc {
namespace {

using namespace std::chrono_literals;

constexpr int kGoroutineCount = 4;

// Starts goroutines that each reference two objects while they call `block`, which must return
// after `unblock` is called. Expects those objects to be collected only after the goroutines have
// exited.
template <class Block, class Unblock>
void ExpectObjectsAliveDuring(const GoOptions& options, Block block, Unblock unblock) {
  std::atomic<int> ready_count = 0;
  WaitGroup group;
  for (int i = 0; i < kGoroutineCount; ++i) {
    group.Go(options, [&, i] {
      const Ptr<Counted> object = New<Counted>();
      object->next = New<Counted>(i);
      ++ready_count;
      block();
      EXPECT_EQ(object->next->value, i);
    });
  }
  SleepUntil([&] { return ready_count == kGoroutineCount; });
  for (const Mode mode : kModes) CollectAndOverwrite(mode);
  EXPECT_EQ(Counted::instance_count, 2 * kGoroutineCount);
  unblock();
  group.Wait();
  WaitForOtherGoroutines();
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

void ExpectObjectsAliveWhileWaiting(const GoOptions& options) {
  const Chan<int> done;
  ExpectObjectsAliveDuring(options, [&] { done.Recv(); }, [&] { done.Close(); });
}

WEFT_TEST(Stack, IsScannedWhileWaiting) { ExpectObjectsAliveWhileWaiting({}); }

WEFT_TEST(Stack, IsScannedWhilePinned) { ExpectObjectsAliveWhileWaiting({.pin_thread = true}); }

WEFT_TEST(Stack, IsScannedWhileJoining) {
  std::atomic<bool> done = false;
  const auto join_children = [&] {
    const auto allocate = [] { return New<int>(7); };
    while (!done) EXPECT_EQ(*Async(allocate).Get(), 7);
  };
  ExpectObjectsAliveDuring({}, join_children, [&] { done = true; });
}

WEFT_TEST(Stack, IsScannedWhileSwitching) {
  std::atomic<bool> done = false;
  const auto yield = [&] {
    while (!done) Yield();
  };
  ExpectObjectsAliveDuring({}, yield, [&] { done = true; });
}

TEST(Stack, IsScannedWhileRunningOrPreempted) {
  RunAtEachProcs({.time_slice = 100us}, [] {
    std::atomic<bool> done = false;
    const auto spin = [&] {
      while (!done) {
      }
    };
    ExpectObjectsAliveDuring({}, spin, [&] { done = true; });
  });
}

WEFT_TEST(Stack, IsScannedInASystemCall) {
  for (const bool use_blocking_call : {true, false}) {
    std::array<int, 2> pipe_fds{};
    ASSERT_EQ(pipe(pipe_fds.data()), 0);
    const auto read_until_closed = [&] {
      char byte = 0;
      EXPECT_EQ(read(pipe_fds[0], &byte, 1), 0);
    };
    ExpectObjectsAliveDuring(
        {}, [&] { use_blocking_call ? Blocking(read_until_closed) : read_until_closed(); },
        [&] { close(pipe_fds[1]); });
    close(pipe_fds[0]);
  }
}

WEFT_TEST(Stack, IsScannedOnEachSegment) {
  const Chan<int> done;
  const auto wait_on_segments = [&] {
    WithStack(1 << 20, [&] {
      const Ptr<int> outer = New<int>(1);
      WithStack(8 << 20, [&] {
        const Ptr<int> inner = New<int>(2);
        done.Recv();
        EXPECT_EQ(*inner, 2);
      });
      EXPECT_EQ(*outer, 1);
    });
  };
  ExpectObjectsAliveDuring({}, wait_on_segments, [&] { done.Close(); });
}

TEST(Stack, IsScannedWhilePacked) {
  if (internal::kAddressSanitizer) GTEST_SKIP() << "these frames are not packed under ASan";
  weft::Run({.procs = 2}, [] {
    if (!internal::GetSchedulerComponents().stack_packer.available()) {
      GTEST_SKIP() << "this system does not support stack packing";
    }
    const Chan<int> done;
    WaitGroup group;
    for (int i = 0; i < kGoroutineCount; ++i) {
      group.Go({.private_stack = true}, [&done, i] {
        const Ptr<Counted> object = New<Counted>(i);
        done.Recv();
        EXPECT_EQ(object->value, i);
      });
    }
    SleepUntil([] { return ReadStackUsage().packed_stacks == kGoroutineCount; });
    for (const Mode mode : kModes) CollectAndOverwrite(mode);
    EXPECT_EQ(ReadStackUsage().packed_stacks, kGoroutineCount);
    EXPECT_EQ(Counted::instance_count, kGoroutineCount);
    done.Close();
  });
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

[[gnu::noinline]] void TouchStack() {
  std::array<volatile char, 2 << 20> frame;
  for (std::size_t i = 0; i < frame.size(); i += 1024) frame[i] = 1;
}

WEFT_TEST(Stack, IsShrunkDuringACollection) {
  const Chan<std::size_t> resident(1);
  const internal::Goroutine* goroutine = nullptr;
  const Chan<int> done;
  WaitGroup group;
  group.Go({.stack_limit = 4 << 20}, [&] {
    goroutine = internal::CurrentGoroutine();
    TouchStack();
    resident.Send(ReadStackUsage().resident_bytes);
    done.Recv();
  });
  const std::size_t max_resident_bytes = *resident.Recv() - (1 << 20);
  SleepUntil([&] { return IsParked(*goroutine); });
  Collect();  // Without it, the scavenger would shrink the stack only after a second.
  EXPECT_LE(ReadStackUsage().resident_bytes, max_resident_bytes);
  done.Close();
}

WEFT_TEST(Stack, IsScannedWhileProcsChange) {
  const ScopedSettings settings({.growth_percent = 1, .verify = true});
  std::atomic<bool> done = false;
  WaitGroup group;
  for (int i = 0; i < kGoroutineCount; ++i) {
    group.Go([&done] {
      Ptr<int> object = New<int>(0);
      for (int count = 0; !done; object = New<int>(++count)) {
        ASSERT_EQ(*object, count);
        if (count % 256 == 0) Yield();
      }
    });
  }
  const std::uint64_t last_cycle = ReadStats().cycles + 10;
  int step_count = 0;
  RepeatUntil([&] { return ReadStats().cycles >= last_cycle; },
              [&] {
                SetProcs(1 + (step_count++ % 3));
                Sleep(1ms);
              });
  done = true;
}

TEST(Stack, OfAnAbandonedGoroutineIsStillScanned) {
  const Ptr<int>* variable = nullptr;
  weft::Run({.procs = 1}, [&] {
    const Chan<int> ready;
    Go([&variable, ready] {
      const Ptr<int> object = New<int>(7);
      variable = &object;
      ready.Close();
      Sleep(24h);
    });
    ready.Recv();
  });
  CollectAndOverwrite();
  weft::Run([] { CollectAndOverwrite(); });
  EXPECT_EQ(**variable, 7);
}

TEST(Stack, IsScannedDuringASignalHandler) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the signal";
  static std::atomic<bool> done;
  const auto old_handler = std::signal(SIGUSR2, [](int /*signal*/) {
    while (!done) {
    }
  });
  weft::Run({.procs = 8}, [] {
    done = false;
    ExpectObjectsAliveDuring({}, [] { std::raise(SIGUSR2); }, [] { done = true; });
  });
  std::signal(SIGUSR2, old_handler);
}

}  // namespace
}  // namespace weft::gc
