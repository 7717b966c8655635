// A child that its joiner runs directly is still a whole goroutine.

#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/future.h"
#include "weft/sync/group.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/fixture.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr int kDepth = 20;
constexpr std::int64_t kFibonacci = 6'765;

// Records the largest number of goroutines that exist at once.
class GoroutineHighWaterMark {
 public:
  void Sample() {
    for (std::int64_t seen = max_count_, count = NumGoroutines();
         count > seen && !max_count_.compare_exchange_weak(seen, count);) {
    }
  }
  std::int64_t max_count() const { return max_count_; }

 private:
  std::atomic<std::int64_t> max_count_ = 0;
};

// `fork_join(first, second)` returns the sum of the results of its arguments.
template <class ForkJoin>
void ExpectDepthFirstRecursion(ForkJoin fork_join) {
  GoroutineHighWaterMark mark;
  const auto compute = [&](this const auto& self, int n) -> std::int64_t {
    if (n < 2) return mark.Sample(), n;
    return fork_join([&] { return self(n - 1); }, [&] { return self(n - 2); });
  };
  EXPECT_EQ(compute(kDepth), kFibonacci);
  // Breadth first, about kFibonacci goroutines would exist at once. The count also grows with the
  // elapsed time, because old children start out of order, and a sanitizer multiplies that time.
  if (!internal::kSanitized &&
      internal::GetSchedulerComponents().queue_policy_name == std::string_view("work_stealing")) {
    EXPECT_LT(mark.max_count(), kFibonacci / 4);
  }
}

WEFT_TEST(Join, AsyncUnfoldsDepthFirst) {
  ExpectDepthFirstRecursion([](auto first, auto second) {
    Future<std::int64_t> future = Async(first);
    const std::int64_t other = second();
    return future.Get() + other;
  });
}

WEFT_TEST(Join, GroupUnfoldsDepthFirst) {
  ExpectDepthFirstRecursion([](auto first, auto second) {
    std::array<std::int64_t, 2> results{};
    Group group;
    group.Go([&] { results[0] = first(); });
    group.Go([&] { results[1] = second(); });
    EXPECT_TRUE(group.Wait().ok());
    return results[0] + results[1];
  });
}

WEFT_TEST(Join, TreeJoinedByChannelsUnfoldsDepthFirst) {
  ExpectDepthFirstRecursion([](auto first, auto second) {
    const Chan<std::int64_t> results(2);
    Go([results, first] { results.Send(first()); });
    Go([results, second] { results.Send(second()); });
    return *results.Recv() + *results.Recv();
  });
}

WEFT_TEST(Join, ChildHasItsOwnIdentityAndState) {
  static GoroutineLocal<int> local;
  for (int round = 0; round < 1'000; ++round) {
    const std::uint64_t parent_id = GoroutineId();
    *local = 1;
    std::fesetround(FE_UPWARD);
    try {
      throw std::runtime_error("parent");
    } catch (const std::runtime_error&) {
      Future<void> child = Async([&] {
        EXPECT_EQ(errno, 0);
        EXPECT_NE(GoroutineId(), parent_id);
        EXPECT_EQ(std::current_exception(), nullptr);
        EXPECT_EQ(std::fegetround(), FE_TONEAREST);
        if (round % 2 == 0) {
          EXPECT_EQ(std::exchange(*local, 2), 0);
        }
        if (round % 3 == 0) Yield();
        std::fesetround(FE_DOWNWARD);
        errno = EBADF;
      });
      errno = ENOENT;
      child.Get();
      EXPECT_EQ(errno, ENOENT);
      EXPECT_NE(std::current_exception(), nullptr);
    }
    ASSERT_EQ(GoroutineId(), parent_id);
    ASSERT_EQ(*local, 1);
    ASSERT_EQ(std::fegetround(), FE_UPWARD);
  }
}

WEFT_TEST(Join, ChildrenMayWaitForEachOther) {
  WaitGroup barrier;
  barrier.Add(100);
  std::atomic<int> passed_count = 0;
  WaitGroup children;
  for (int i = 0; i < 100; ++i) {
    children.Go([&] {
      barrier.Done();
      barrier.Wait();
      ++passed_count;
    });
  }
  children.Wait();
  EXPECT_EQ(passed_count, 100);
}

WEFT_TEST(Join, SiblingsDoNotShareState) {
  std::atomic<int> clean_count = 0;
  WaitGroup children;
  for (int round = 0; round < 100; ++round) {
    for (int i = 0; i < 10; ++i) {
      children.Go([&] {
        if (errno == 0 && std::fegetround() == FE_TONEAREST) ++clean_count;
        errno = EBADF;
        std::fesetround(FE_DOWNWARD);
      });
    }
    children.Wait();
    ASSERT_EQ(clean_count.exchange(0), 10);
  }
}

WEFT_TEST(Join, OtherWaitersSeeTheEndOfCalledChildren) {
  for (int round = 0; round < 100; ++round) {
    WaitGroup children;
    Future<void> future;
    WaitGroup waiters;
    const auto start_waiter = [&](auto wait) {
      waiters.Go(wait);
      Yield();
    };
    children.Go([] {});
    children.Go([&] { start_waiter([&] { children.Wait(); }); });
    children.Wait();
    WaitGroup assigned;
    assigned.Add();
    future = Async([&] {
      assigned.Wait();
      start_waiter([&] { future.Wait(); });
    });
    assigned.Done();
    future.Wait();
    waiters.Wait();
    EXPECT_TRUE(children.TryWait() && future.ready());
  }
}

WEFT_TEST(Join, WaitWithAContextDoesNotRunTheChild) {
  const Chan<int> release;
  Future<int> child = Async([&] { return *release.Recv(); });
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(child.Get(scope.context()).status()));
  release.Send(3);
  EXPECT_EQ(child.Get(), 3);
}

WEFT_TEST(Join, ChildDoesNotShareItsJoinersLock) {
  std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  EXPECT_FALSE(Async([&] { return mutex.try_lock(); }).Get());
}

WEFT_TEST(Join, OtherGoroutinesRunDuringALongRecursion) {
  std::atomic<bool> stop = false;
  WaitGroup others;
  others.Go([&] {
    for (int i = 0; i < 3; ++i) {
      Sleep(1ms);
      Yield();
    }
    stop = true;
  });
  const auto recurse = [&](this const auto& self, int depth) -> void {
    if (stop || depth == 0) return;
    const Future<void> child = Async([&] { self(depth - 1); });
    self(depth - 1);
  };
  recurse(60);
  EXPECT_TRUE(stop);
}

}  // namespace
}  // namespace weft
