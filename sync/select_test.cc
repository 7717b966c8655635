#include "weft/sync/select.h"

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/case_list.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

// NOLINTBEGIN(bugprone-use-after-move): the moved-from state is under test

namespace weft {
namespace {

using namespace std::chrono_literals;
using internal::ChanDirection;

auto MakeHandler(int number) {
  return [number] { return number; };
}

TEST(Select, ChoosesReadyCaseOrElseDefault) {
  const Chan<int> empty(1);
  const Chan<std::string> full(1);
  const Chan<int> nil = Chan<int>::Nil();
  full.Send("x");
  EXPECT_EQ(Select(OnRecv(empty, MakeHandler(0)), OnSend(full, "y", MakeHandler(1)),
                   OnRecv(nil, MakeHandler(2)), OnSend(nil, 1, MakeHandler(3)),
                   OnDone(Context::Background(), MakeHandler(4)), OnTimeout(1h, MakeHandler(5)),
                   Otherwise(MakeHandler(6))),
            6);
  EXPECT_EQ(Select(Otherwise([] { return "none"; }),
                   OnRecv(full, [](std::optional<std::string> text) { return *text; })),
            "x");
  EXPECT_EQ(Select(OnSend(SendChan<int>(empty), 8, MakeHandler(0)), Otherwise(MakeHandler(1))), 0);
  EXPECT_EQ(empty.TryRecv(), 8);
}

TEST(Select, ClosedChannelDoneContextAndZeroTimeoutAreReady) {
  const Chan<int> closed;
  closed.Close();
  const CancelScope expired(Context::Background(), 0s);
  EXPECT_TRUE(Select(OnRecv(closed, [](auto value) { return !value; }), Otherwise(MakeHandler(0))));
  EXPECT_TRUE(Select(OnDone(expired.context(), MakeHandler(1)), Otherwise(MakeHandler(0))));
  EXPECT_TRUE(Select(OnTimeout(0s, MakeHandler(1)), Otherwise(MakeHandler(0))));
  EXPECT_TRUE(Select(OnTimeout(std::chrono::hours::min(), MakeHandler(1))));
}

WEFT_TEST(Select, ChoosesUniformlyAmongReadyCases) {
  constexpr int kRoundCount = 6000;
  const Chan<int> idle;
  const Chan<int> closed;
  closed.Close();
  const CancelScope ended(Context::Background(), 0s);
  std::array<int, 4> counts{};
  for (int i = 0; i < kRoundCount; ++i) {
    ++counts[Select(OnRecv(idle, MakeHandler(3)), OnRecv(idle, MakeHandler(3)),
                    OnRecv(closed, MakeHandler(0)), OnRecv(closed, MakeHandler(1)),
                    OnDone(ended.context(), MakeHandler(2)))];
  }
  // The tolerance is seven standard deviations.
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(counts[i], kRoundCount / 3.0, 256);
  EXPECT_EQ(counts[3], 0);
}

WEFT_TEST(Select, UnchosenSendKeepsItsValue) {
  const Chan<std::unique_ptr<int>> out;
  const Chan<int> in;
  auto value = std::make_unique<int>(1);
  WaitGroup group;
  group.Go([&] {
    WaitForReceiver(in);
    in.Send(0);
    EXPECT_EQ(**out.Recv(), 1);
  });
  EXPECT_EQ(Select(OnSend(out, std::move(value), MakeHandler(0)), OnRecv(in, MakeHandler(1))), 1);
  ASSERT_NE(value, nullptr);
  EXPECT_EQ(Select(OnSend(out, std::move(value), MakeHandler(0)), OnRecv(in, MakeHandler(1))), 0);
  EXPECT_EQ(value, nullptr);
}

TEST(Select, SendsCopyOfLvalue) {
  const Chan<std::string> chan(1);
  std::string text(100, 'x');
  Select(OnSend(chan, text, [] {}));
  EXPECT_EQ(chan.Recv(), std::string(100, 'x'));
  EXPECT_EQ(text.size(), 100U);
}

WEFT_TEST(Select, MayUseChannelTwiceAndNeverMatchesItself) {
  for (const int capacity : {0, 1}) {
    const Chan<TrackedInt> chan(capacity);
    if (capacity == 0) {
      EXPECT_EQ(Select(OnSend(chan, 1, MakeHandler(0)), OnRecv(chan, MakeHandler(0)),
                       OnTimeout(1ms, MakeHandler(1))),
                1);
    }
    std::atomic<int> balance = 0;
    WaitGroup group;
    for (int worker = 0; worker < 2; ++worker) {
      group.Go([&] {
        for (int i = 0; i < 500; ++i) {
          balance += Select(OnSend(chan, 1, MakeHandler(1)), OnRecv(chan, MakeHandler(-1)),
                            OnRecv(chan, MakeHandler(-1)));
        }
      });
    }
    group.Wait();
    EXPECT_EQ(balance, static_cast<int>(chan.size()));
  }
}

WEFT_TEST(Select, OppositeOrdersDoNotDeadlock) {
  const std::array<Chan<int>, 3> chans;
  int sum = 0;
  const auto add = [&](std::optional<int> value) { sum += *value; };
  WaitGroup group;
  group.Go([&] {
    for (int i = 0; i < 3000; ++i) {
      Select(OnSend(chans[0], 1, [] {}), OnSend(chans[1], 1, [] {}), OnSend(chans[2], 1, [] {}));
    }
  });
  for (int i = 0; i < 3000; ++i) {
    Select(OnRecv(chans[2], add), OnRecv(chans[1], add), OnRecv(chans[0], add));
  }
  EXPECT_EQ(sum, 3000);
}

// At every instant one of the channels holds a value, but each of them is sometimes empty.
WEFT_TEST(Select, NeverChoosesDefaultWhileAnyCaseIsReady) {
  const std::array<Chan<int>, 2> chans = {Chan<int>(3), Chan<int>(3)};
  std::atomic<bool> done = false;
  chans[0].Send(0);
  chans[0].Send(0);
  WaitGroup group;
  group.Go([&] {
    for (int round = 0; !done; ++round) {
      if (chans[round % 2].TryRecv()) chans[(round + 1) % 2].Send(0);
      if (round % 64 == 0) Yield();
    }
  });
  // There are two values and the other goroutine holds at most one, so one is always available.
  const auto make_resend_handler = [&](int index) {
    return [&, index] { return chans[index].Send(0), 1; };
  };
  for (int i = 0; i < 10'000 && !testing::Test::HasFailure(); ++i) {
    EXPECT_TRUE(Select(OnRecv(chans[0], make_resend_handler(0)),
                       OnRecv(chans[1], make_resend_handler(1)), Otherwise(MakeHandler(0))));
  }
  done = true;
}

template <class T>
void RaceSendTimeoutAndCancel() {
  for (int round = 0; round < 400; ++round) {
    const Chan<T> chan;
    const CancelScope scope(Context::Background());
    const Duration delay = 50us + (round % 8 * 5us);
    T value = round;
    bool sent = false;
    WaitGroup group;
    group.Go([&] {
      Sleep(delay + (round % 3 * 5us) - 5us);
      sent = chan.TrySend(std::move(value)) == SendResult::kSent;
    });
    group.Go([&] { Sleep(delay + (round % 5 * 3us) - 6us), scope.Cancel(); });
    int handler_call_count = 0;
    const int winner = Select(OnRecv(chan,
                                     [&](std::optional<T> received) {
                                       EXPECT_EQ(*received, round);
                                       return ++handler_call_count, 0;
                                     }),
                              OnTimeout(delay, [&] { return ++handler_call_count, 1; }),
                              OnDone(scope.context(), [&] { return ++handler_call_count, 2; }));
    EXPECT_EQ(GetFirstWaiter(chan, ChanDirection::kRecv), nullptr);
    group.Wait();
    ASSERT_EQ(handler_call_count, 1);
    ASSERT_EQ(sent, winner == 0);
    ASSERT_TRUE(sent || value == round);
  }
}

WEFT_TEST(Select, RacingSendTimeoutAndCancelHaveOneWinner) {
  RaceSendTimeoutAndCancel<int>();
  RaceSendTimeoutAndCancel<TrackedInt>();
}

void ExpectEarliestDeadlineWins() {
  const Chan<int> idle;
  const Time start_time = Now();
  EXPECT_EQ(Select(OnRecv(idle, MakeHandler(0)), OnTimeout(Duration::max(), MakeHandler(1)),
                   OnTimeout(absl::Milliseconds(2), MakeHandler(2)),
                   OnTimeout(std::chrono::hours::max(), MakeHandler(3))),
            2);
  EXPECT_GE(Now() - start_time, 2ms);
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(Select(OnTimeout(1h, MakeHandler(0)),
                     OnDone(scope.context(), [&] { return scope.context().done(); })));
}

WEFT_TEST(Select, EarliestDeadlineWins) { ExpectEarliestDeadlineWins(); }
TEST(Select, EarliestDeadlineWinsWithNoRuntime) { ExpectEarliestDeadlineWins(); }

TEST(Select, CloseWakesPlainThread) {
  const Chan<int> idle;
  const Chan<TrackedInt> closing;
  const std::jthread closer([&] { WaitForReceiver(closing), closing.Close(); });
  EXPECT_TRUE(
      Select(OnRecv(idle, MakeHandler(0)), OnRecv(closing, [](auto value) { return !value; })));
}

TEST(Select, WithNoCasesWaitsForever) {
  weft::Run({.procs = 1}, [] {
    const internal::Goroutine& goroutine = GoUntilParked([] { Select(); });
    EXPECT_EQ(goroutine.wait_reason.load(), internal::WaitReason::kSelectNoCases);
    EXPECT_EQ(NumGoroutines(), 2);
  });
}

WEFT_TEST(CaseList, MergesManyChannels) {
  constexpr int kChanCount = 1000;
  std::vector<Chan<TrackedInt>> chans(kChanCount);
  std::vector<int> received(kChanCount);
  CaseList<> cases;
  for (int i = 0; i < kChanCount; ++i) {
    const std::size_t id = cases.Add(OnRecv(chans[i], [&, i](std::optional<TrackedInt> value) {
      if (!value) cases.Remove(i);
      received[i] += value ? static_cast<int>(*value) : 1;
    }));
    ASSERT_EQ(id, static_cast<std::size_t>(i));
  }
  WaitGroup group;
  group.Go([&] {
    for (int i = 0; i < kChanCount; i += 50) chans[i].Send(TrackedInt(i));
    for (const Chan<TrackedInt>& chan : chans) chan.Close();
  });
  while (!cases.empty()) Select(cases);
  for (int i = 0; i < kChanCount; ++i) EXPECT_EQ(received[i], i % 50 == 0 ? i + 1 : 1);
}

TEST(CaseList, OwnsChannelsContextsAndValues) {
  CaseList<int> cases;
  cases.Add(OnRecv(Chan<int>(), MakeHandler(0)));
  cases.Add(OnDone(GetContext(CancelScope(Context::Background())), MakeHandler(1)));
  EXPECT_EQ(Select(cases), 1);
  cases.Remove(1);
  const Chan<TrackedInt> out(1);
  out.Send(0);
  EXPECT_EQ(cases.Add(OnSend(out, TrackedInt(7), MakeHandler(2))), 1U);
  cases.Add(OnTimeout(1ms, MakeHandler(3)));
  EXPECT_EQ(Select(cases), 3);
  out.Recv();
  EXPECT_EQ(Select(cases), 2);
  EXPECT_EQ(*out.Recv(), 7);
  EXPECT_EQ(cases.size(), 2U);
  cases.Add(Otherwise(MakeHandler(4)));
  EXPECT_EQ(Select(cases), 4);
}

TEST(CaseList, HandlerMayAddCasesOrThrow) {
  const Chan<std::string> chan(1);
  CaseList<> cases;
  std::vector<bool> had_value;
  cases.Add(OnRecv(chan, [&](const std::optional<std::string>& text) {
    for (int i = 0; i < 100; ++i) cases.Add(OnRecv(Chan<int>(), [] {}));
    had_value.push_back(text.has_value());
    if (text) throw std::runtime_error(*text);
  }));
  chan.Send("boom");
  chan.Close();
  EXPECT_THROW(Select(cases), std::runtime_error);
  Select(cases);
  EXPECT_EQ(had_value, (std::vector<bool>{true, false}));
}

TEST(SelectDeathTest, ReportsMisuse) {
  const Chan<int> chan;
  EXPECT_FATAL((chan.Close(), Select(OnSend(chan, 1, [] {}))), "send on closed channel");
  EXPECT_FATAL(weft::Run([&] {
                 Go([&] { WaitForSender(chan), chan.Close(); });
                 Select(OnSend(chan, 1, [] {}), OnTimeout(1h, [] {}));
               }),
               "send on closed channel");
  CaseList<> cases;
  cases.Add(Otherwise([&] { Select(cases); }));
  EXPECT_FATAL(cases.Add(Otherwise([] {})), "at most one Otherwise");
  EXPECT_FATAL(cases.Remove(4), "Remove\\(4\\): the list has no such case");
  EXPECT_FATAL(Select(cases), "from one of its own handlers");
}

}  // namespace
}  // namespace weft

// NOLINTEND(bugprone-use-after-move)
