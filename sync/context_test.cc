#include "weft/sync/context.h"

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "weft/base/discard_result.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using absl::IsCancelled;
using absl::IsDeadlineExceeded;

void SleepPast(Time time) {
  while (Now() <= time) Sleep(time - Now());
}

template <class Scope>
concept HasContext = requires(Scope&& scope) { std::forward<Scope>(scope).context(); };

static_assert(HasContext<const CancelScope&>);
static_assert(!HasContext<CancelScope>, "a temporary scope's context would be cancelled at once");

// So `Go([&] { return Sleep(context, 1s); })` does not compile.
static_assert(internal::ReturnsStatus<absl::Status (&)()>);
static_assert(internal::ReturnsStatus<absl::StatusOr<int> (&)()>);
static_assert(!internal::ReturnsStatus<void (&)()> && !internal::ReturnsStatus<int (&)()>);

TEST(Context, BackgroundNeverEnds) {
  const Context background = Context::Background();
  EXPECT_TRUE(background.status().ok());
  EXPECT_TRUE(background.cause().ok());
  EXPECT_EQ(background.deadline(), kNoDeadline);
  EXPECT_FALSE(background.stop_token().stop_possible());
}

TEST(Context, CancelAffectsOnlyDescendants) {
  const CancelScope root(Context::Background());
  const CancelScope middle(root.context());
  const CancelScope sibling(root.context());
  const CancelScope leaf(middle.context(), 1h);
  EXPECT_FALSE(leaf.context().done());
  middle.Cancel();
  EXPECT_TRUE(IsCancelled(middle.context().status()));
  EXPECT_TRUE(IsCancelled(leaf.context().status()));
  EXPECT_TRUE(IsCancelled(GetContext(CancelScope(leaf.context())).status()));
  EXPECT_FALSE(root.context().done());
  EXPECT_FALSE(sibling.context().done());
}

TEST(Context, EndsWithMovableScope) {
  std::optional<CancelScope> first(std::in_place, Context::Background());
  const Context context = first->context();
  CancelScope second = std::move(*first);
  first.reset();
  EXPECT_FALSE(context.done());
  second = CancelScope(Context::Background());
  EXPECT_TRUE(IsCancelled(context.status()));
  EXPECT_FALSE(second.context().done());
  const Context orphaned = GetContext(CancelScope(Context::Background()));
  EXPECT_TRUE(IsCancelled(orphaned.status()));
}

TEST(Context, HasTheEarliestDeadline) {
  const Time parent_deadline = Now() + 1h;
  const CancelScope parent(Context::Background(), parent_deadline);
  EXPECT_EQ(GetContext(CancelScope(parent.context())).deadline(), parent_deadline);
  EXPECT_EQ(GetContext(CancelScope(parent.context(), 2h)).deadline(), parent_deadline);
  EXPECT_EQ(GetContext(CancelScope(parent.context(), parent_deadline - 1s)).deadline(),
            parent_deadline - 1s);
}

TEST(Context, TimeoutsSaturate) {
  const Context background = Context::Background();
  for (const AnyDuration huge_timeout : std::initializer_list<AnyDuration>{
           Duration::max(), std::chrono::hours::max(), absl::InfiniteDuration()}) {
    const CancelScope scope(background, huge_timeout);
    EXPECT_EQ(scope.context().deadline(), kNoDeadline);
    EXPECT_FALSE(scope.context().done());
  }
  for (const AnyDuration nonpositive_timeout :
       std::initializer_list<AnyDuration>{0s, -1ns, std::chrono::hours::min()}) {
    EXPECT_TRUE(
        IsDeadlineExceeded(GetContext(CancelScope(background, nonpositive_timeout)).status()));
    EXPECT_TRUE(Sleep(background, nonpositive_timeout).ok());
  }
  EXPECT_TRUE(IsDeadlineExceeded(GetContext(CancelScope(background, Time::min())).status()));
}

TEST(Context, ReportsEarlierOfCancelAndDeadlineWhenQueriedLate) {
  const CancelScope parent(Context::Background());
  const CancelScope expired_first(parent.context(), 1ms);
  const CancelScope cancelled_late(parent.context(), 1ms);
  SleepPast(cancelled_late.context().deadline());
  cancelled_late.Cancel();
  const CancelScope cancelled_first(parent.context(), 50ms);
  parent.Cancel();
  const bool cancelled_before_deadline = Now() < cancelled_first.context().deadline();
  SleepPast(cancelled_first.context().deadline());
  EXPECT_TRUE(IsDeadlineExceeded(expired_first.context().status()));
  EXPECT_TRUE(IsDeadlineExceeded(cancelled_late.context().status()));
  EXPECT_TRUE(IsCancelled(cancelled_first.context().status()) || !cancelled_before_deadline);
}

TEST(Context, KeepsTheFirstCause) {
  const absl::Status cause = absl::DataLossError("disk");
  const CancelScope parent(Context::Background());
  const CancelScope child(parent.context());
  const CancelScope earlier(parent.context());
  earlier.Cancel();
  parent.Cancel(cause);
  parent.Cancel(absl::InternalError("second"));
  child.Cancel(absl::InternalError("third"));
  EXPECT_EQ(parent.context().cause(), cause);
  EXPECT_EQ(child.context().cause(), cause);
  EXPECT_TRUE(IsCancelled(child.context().status()));
  EXPECT_TRUE(IsCancelled(earlier.context().cause()));
}

constexpr ContextKey<std::string> kUser;
constexpr ContextKey<std::string> kLanguage;
constexpr ContextKey<TrackedInt> kNumber;

TEST(Context, CarriesValues) {
  const CancelScope root(Context::Background().WithValue(kUser, "root"));
  const Context inner = root.context().WithValue(kNumber, 1).WithValue(kUser, "guest");
  const CancelScope leaf(inner);
  EXPECT_EQ(*root.context().value(kUser), "root");
  EXPECT_EQ(*leaf.context().value(kUser), "guest");
  EXPECT_EQ(*leaf.context().value(kNumber), 1);
  EXPECT_EQ(leaf.context().value(kLanguage), nullptr);
  root.Cancel();
  EXPECT_TRUE(inner.done());
  EXPECT_FALSE(inner.WithoutCancel().done());
  EXPECT_EQ(*inner.WithoutCancel().value(kUser), "guest");
}

WEFT_TEST(Context, CancelWakesWaitersOfAllDescendants) {
  const CancelScope root(Context::Background());
  std::deque<CancelScope> scopes;
  int waiter_count = 0;
  std::atomic<int> cancelled_count = 0;
  WaitGroup group;
  const auto start_waiter = [&](absl::Status (*wait)(const Context&)) {
    ++waiter_count;
    GoUntilParked(group, [&, wait, context = scopes.back().context()] {
      if (IsCancelled(wait(context))) ++cancelled_count;
    });
  };
  for (std::size_t i = 0; i < 100; ++i) {
    scopes.emplace_back(i == 0 ? root.context() : scopes[(i - 1) / 2].context());
    if (i % 3 == 0) {
      start_waiter([](const Context& context) { return context.Wait(), context.status(); });
    }
    if (i % 5 == 0) {
      start_waiter(
          [](const Context& context) { return Sleep(context, std::chrono::hours::max()); });
    }
  }
  root.Cancel();
  group.Wait();
  EXPECT_EQ(cancelled_count, waiter_count);
}

WEFT_TEST(Context, CancelRacesWithWaitAndScopeDestruction) {
  for (int round = 0; round < 300; ++round) {
    const CancelScope root(Context::Background());
    const CancelScope middle(root.context());
    WaitGroup group;
    for (int i = 0; i < 3; ++i) {
      group.Go([&] {
        const CancelScope leaf(middle.context());
        leaf.context().Wait();
        EXPECT_TRUE(IsCancelled(leaf.context().status()));
      });
    }
    group.Go([&] { static_cast<void>(GetContext(CancelScope(middle.context())).stop_token()); });
    if (round % 2 == 0) group.Go([&] { middle.Cancel(); });
    if (round % 3 == 0) Yield();
    root.Cancel();
  }
}

WEFT_TEST(Context, StatusNeverChangesOnceItHasEnded) {
  for (int round = 0; round < 200; ++round) {
    const CancelScope parent(Context::Background());
    const CancelScope child(parent.context(), round * 50ns);
    absl::Status first;
    WaitGroup group;
    group.Go([&] {
      child.context().Wait();
      first = child.context().status();
    });
    parent.Cancel();
    const absl::Status second = child.context().status();
    group.Wait();
    EXPECT_FALSE(first.ok());
    EXPECT_EQ(first, second);
  }
}

void ExpectDeadlinesEndWaits() {
  const Time start_time = Now();
  const CancelScope parent(Context::Background(), 2ms);
  const CancelScope child(parent.context());
  EXPECT_TRUE(IsDeadlineExceeded(Sleep(child.context(), 1h)));
  EXPECT_GE(Now() - start_time, 2ms);
  const CancelScope other(Context::Background(), 1ms);
  other.context().Wait();
  EXPECT_TRUE(IsDeadlineExceeded(other.context().status()));
  const CancelScope long_scope(Context::Background(), 1h);
  const Time sleep_start_time = Now();
  EXPECT_TRUE(Sleep(long_scope.context(), 1ms).ok());
  EXPECT_GE(Now() - sleep_start_time, 1ms);
}

WEFT_TEST(Context, DeadlinesEndWaits) { ExpectDeadlinesEndWaits(); }
TEST(Context, DeadlinesEndWaitsWithNoRuntime) { ExpectDeadlinesEndWaits(); }

TEST(Context, CancelWakesPlainThread) {
  const CancelScope parent(Context::Background());
  const CancelScope child(parent.context());
  const std::jthread waiter = StartThreadUntilBlocked([&] {
    child.context().Wait();
    EXPECT_TRUE(IsCancelled(child.context().status()));
  });
  parent.Cancel();
}

WEFT_TEST(Context, LongChainUsesBoundedStack) {
  WaitGroup group;
  group.Go({.stack_limit = 64 << 10}, [] {
    const CancelScope root(Context::Background());
    Context last = root.context();
    std::deque<CancelScope> chain;
    for (int i = 0; i < 20'000; ++i) {
      last = chain.emplace_back(last.WithValue(kNumber, i)).context();
      ASSERT_FALSE(last.done());
    }
    WaitGroup waiter;
    waiter.Go([&] { last.Wait(); });
    root.Cancel(absl::AbortedError("deep"));
    EXPECT_TRUE(absl::IsAborted(last.cause()));
    EXPECT_TRUE(GetContext(CancelScope(last)).done());
    waiter.Wait();
    chain.clear();
  });
  group.Wait();
  EXPECT_EQ(TrackedInt::instance_count, 0);
}

TEST(Context, EarlierCancelIsVisibleAtEveryDepth) {
  const CancelScope root(Context::Background());
  root.Cancel();
  std::deque<CancelScope> chain;
  chain.emplace_back(root.context());
  while (chain.size() < 100) chain.emplace_back(chain.back().context());
  for (; !chain.empty(); chain.pop_back()) EXPECT_TRUE(chain.back().context().done());
}

WEFT_TEST(Context, StopCallbacksMayWaitAndDestroyTheScope) {
  const CancelScope parent(Context::Background());
  auto child = std::make_unique<CancelScope>(parent.context(), 1h);
  const std::stop_token token = child->context().stop_token();
  EXPECT_EQ(token, child->context().stop_token());
  const std::stop_callback callback(token, [&] {
    EXPECT_TRUE(child->context().done());
    Yield();
    child.reset();
  });
  EXPECT_FALSE(token.stop_requested());
  parent.Cancel();
  EXPECT_EQ(child, nullptr);
  EXPECT_TRUE(parent.context().stop_token().stop_requested());
  const std::stop_token orphaned = GetContext(CancelScope(Context::Background())).stop_token();
  EXPECT_TRUE(orphaned.stop_requested());
}

void ExpectDeadlineStopsToken() {
  const CancelScope scope(Context::Background(), 2ms);
  const Chan<bool> stopped(1);
  const std::stop_callback callback(scope.context().stop_token(),
                                    [stopped] { stopped.Send(true); });
  stopped.Recv();
  EXPECT_TRUE(IsDeadlineExceeded(scope.context().status()));
}

WEFT_TEST(Context, DeadlineStopsToken) { ExpectDeadlineStopsToken(); }
TEST(Context, DeadlineStopsTokenWithNoRuntime) { ExpectDeadlineStopsToken(); }

TEST(Context, CancelRunsStopCallbacksWhileHelperThreadWaitsForDeadline) {
  for (int round = 0; round < 200; ++round) {
    const CancelScope scope(Context::Background(), 1h);
    std::thread::id callback_thread_id;
    const std::stop_callback callback(scope.context().stop_token(),
                                      [&] { callback_thread_id = std::this_thread::get_id(); });
    Sleep(round * 5us);  // The delays span the time at which the helper thread begins to wait.
    scope.Cancel();
    ASSERT_EQ(callback_thread_id, std::this_thread::get_id());
  }
}

TEST(Context, IsCancelledByStopToken) {
  std::stop_source source;
  const CancelScope scope(Context::Background(), source.get_token());
  static_cast<void>(CancelScope(Context::Background(), source.get_token()));
  EXPECT_FALSE(scope.context().done());
  source.request_stop();
  EXPECT_TRUE(IsCancelled(scope.context().status()));
  EXPECT_TRUE(GetContext(CancelScope(Context::Background(), source.get_token())).done());
}

}  // namespace
}  // namespace weft
