#include "weft/sync/chan.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "absl/hash/hash.h"
#include "gtest/gtest.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

// NOLINTBEGIN(bugprone-use-after-move): the moved-from state is under test

namespace weft {
namespace {

using namespace std::chrono_literals;

template <class T>
class TypedChanTest : public testing::Test {
 protected:
  // Runs `body` with a fresh channel of several capacities, at each number of Ps.
  static void ForEachChan(void (*body)(const Chan<T>&)) {
    RunAtEachProcs({}, [&] {
      for (const int capacity : {0, 1, 2, 7, 100}) body(Chan<T>(capacity));
    });
  }
  static void Fill(const Chan<T>& chan) {
    for (std::size_t i = 0; i < chan.capacity(); ++i) chan.Send(static_cast<int>(i));
  }
};

using WordsAndObjects = testing::Types<int, TrackedInt>;
TYPED_TEST_SUITE(TypedChanTest, WordsAndObjects);

TYPED_TEST(TypedChanTest, RecvWaitsForSend) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    EXPECT_FALSE(chan.TryRecv());
    EXPECT_FALSE(chan.TryRecv().closed());
    WaitGroup group;
    group.Go([&] { EXPECT_EQ(*chan.Recv(), 7); });
    WaitForReceiver(chan);
    EXPECT_EQ(chan.TrySend(7), SendResult::kSent);
    EXPECT_EQ(chan.size(), 0U);
  });
}

TYPED_TEST(TypedChanTest, SendWaitsForSpaceAndKeepsOrder) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    const int capacity = static_cast<int>(chan.capacity());
    TestFixture::Fill(chan);
    TypeParam unsent = 99;
    EXPECT_EQ(chan.TrySend(std::move(unsent)), SendResult::kFull);
    EXPECT_EQ(unsent, 99);
    WaitGroup group;
    group.Go([&] { chan.Send(TypeParam(capacity)); });
    WaitForSender(chan);
    EXPECT_EQ(chan.size(), chan.capacity());
    for (int i = 0; i <= capacity; ++i) EXPECT_EQ(*chan.TryRecv(), i);
  });
}

TYPED_TEST(TypedChanTest, CloseKeepsBufferedValues) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    TestFixture::Fill(chan);
    EXPECT_TRUE(chan.Close());
    EXPECT_FALSE(chan.Close());
    EXPECT_EQ(chan.TrySend(1), SendResult::kClosed);
    int expected = 0;
    for (const TypeParam& value : chan) EXPECT_EQ(value, expected++);
    EXPECT_EQ(expected, static_cast<int>(chan.capacity()));
    EXPECT_FALSE(chan.Recv());
    EXPECT_TRUE(chan.TryRecv().closed());
    EXPECT_TRUE(absl::IsOutOfRange(chan.Recv(Context::Background()).status()));
  });
}

TYPED_TEST(TypedChanTest, CloseWakesEveryReceiver) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    WaitGroup group;
    std::atomic<int> closed_count = 0;
    for (int i = 0; i < 20; ++i) group.Go([&] { closed_count += chan.Recv() ? 0 : 1; });
    SleepUntil([&] { return CountWaiters(chan, internal::ChanDirection::kRecv) == 20; });
    chan.Close();
    group.Wait();
    EXPECT_EQ(closed_count, 20);
  });
}

TYPED_TEST(TypedChanTest, CloseDoesNotConsumeValueOfParkedSender) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    TestFixture::Fill(chan);
    WaitGroup group;
    group.Go([&] {
      TypeParam value = 5;
      EXPECT_TRUE(absl::IsFailedPrecondition(chan.Send(Context::Background(), std::move(value))));
      EXPECT_EQ(value, 5);
    });
    WaitForSender(chan);
    chan.Close();
  });
}

TYPED_TEST(TypedChanTest, DeliversEachValueOnceAndInOrderUnderContention) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    constexpr int kSenderCount = 4;
    constexpr int kValuesPerSender = 1000;
    std::vector<std::atomic<int>> receive_counts(kSenderCount * kValuesPerSender);
    WaitGroup senders;
    WaitGroup receivers;
    for (int sender = 0; sender < kSenderCount; ++sender) {
      senders.Go([&, sender] {
        for (int i = 0; i < kValuesPerSender; ++i) chan.Send((sender * kValuesPerSender) + i);
      });
      receivers.Go([&] {
        std::array<int, kSenderCount> next{};
        for (const int value : chan) {
          EXPECT_GE(value, std::exchange(next[value / kValuesPerSender], value + 1));
          ++receive_counts[value];
        }
      });
    }
    senders.Wait();
    chan.Close();
    receivers.Wait();
    for (const auto& count : receive_counts) ASSERT_EQ(count, 1);
  });
  EXPECT_EQ(TrackedInt::instance_count, 0);
}

TYPED_TEST(TypedChanTest, CancellationNeitherLosesNorDuplicatesValues) {
  this->ForEachChan([](const Chan<TypeParam>& chan) {
    constexpr int kValueCount = 300;
    WaitGroup group;
    group.Go([&] {
      for (int i = 0; i < kValueCount; ++i) {
        TypeParam value = i;
        for (Duration timeout = 1us;; timeout *= 2) {
          const CancelScope scope(Context::Background(), timeout);
          if (chan.Send(scope.context(), std::move(value)).ok()) break;
        }
      }
    });
    for (int i = 0; i < kValueCount;) {
      const auto scope = std::make_shared<CancelScope>(Context::Background());
      group.Go([scope] { scope->Cancel(); });
      const absl::StatusOr<TypeParam> received = chan.Recv(scope->context());
      EXPECT_TRUE(received.ok() || absl::IsCancelled(received.status()));
      EXPECT_EQ(received.ok() ? static_cast<int>(*received) : static_cast<int>(*chan.Recv()), i++);
    }
    group.Wait();
    EXPECT_EQ(GetFirstWaiter(chan, internal::ChanDirection::kSend), nullptr);
    EXPECT_EQ(GetFirstWaiter(chan, internal::ChanDirection::kRecv), nullptr);
  });
}

TYPED_TEST(TypedChanTest, DoneContextTakesPrecedenceOverReadyChannel) {
  const Chan<TypeParam> chan(2);
  chan.Send(1);
  const CancelScope scope(Context::Background(), 0s);
  EXPECT_TRUE(absl::IsDeadlineExceeded(chan.Send(scope.context(), 2)));
  EXPECT_TRUE(absl::IsDeadlineExceeded(chan.Recv(scope.context()).status()));
  EXPECT_EQ(chan.size(), 1U);
}

TYPED_TEST(TypedChanTest, MayBeDestroyedAsSoonAsRecvReturns) {
  RunAtEachProcs({}, [] {
    for (int i = 0; i < 1000; ++i) {
      const auto chan = std::make_unique<Chan<TypeParam>>(i % 2);
      Go([raw_chan = chan.get(), i] { raw_chan->Send(TypeParam(i)); });
      EXPECT_EQ(*chan->Recv(), i);
    }
  });
}

TYPED_TEST(TypedChanTest, ConnectsPlainThreadsWithNoRuntime) {
  const Chan<TypeParam> requests;
  const Chan<TypeParam> replies(1);
  const std::jthread echo([&] {
    for (TypeParam& value : requests) replies.Send(std::move(value));
  });
  for (int i = 0; i < 200; ++i) {
    requests.Send(TypeParam(i));
    EXPECT_EQ(*replies.Recv(), i);
  }
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(replies.Recv(scope.context()).status()));
  requests.Close();
}

TYPED_TEST(TypedChanTest, ConnectsPlainThreadAndGoroutine) {
  const Runtime runtime({.procs = 2});
  const Chan<TypeParam> requests;
  const Chan<TypeParam> replies;
  Go([=] {
    for (TypeParam& value : requests) replies.Send(std::move(value));
    replies.Close();
  });
  for (int i = 0; i < 200; ++i) {
    requests.Send(TypeParam(i));
    EXPECT_EQ(*replies.Recv(), i);
  }
  requests.Close();
  EXPECT_FALSE(replies.Recv());
}

TYPED_TEST(TypedChanTest, KeepsWaitRecordsOffPrivateStack) {
  RunAtEachProcs({}, [] {
    const Chan<TypeParam> chan;
    const CancelScope scope(Context::Background());
    WaitGroup group;
    group.Go({.private_stack = true}, [chan, context = scope.context()] {
      EXPECT_EQ(*chan.Recv(), 1);
      EXPECT_EQ(*chan.Recv(context), 2);
      chan.Send(3);
      TypeParam unsent = 4;
      EXPECT_TRUE(absl::IsCancelled(chan.Send(context, std::move(unsent))));
      EXPECT_EQ(unsent, 4);
    });
    const auto expect_off_stack = [&](internal::ChanDirection direction) {
      direction == internal::ChanDirection::kSend ? WaitForSender(chan) : WaitForReceiver(chan);
      const internal::Waiter* waiter = GetFirstWaiter(chan, direction);
      const auto& sleeper = static_cast<const internal::Goroutine&>(*waiter->sleeper);
      const auto top = reinterpret_cast<std::uintptr_t>(sleeper.stack.top);
      EXPECT_TRUE(sleeper.waits_off_stack);
      EXPECT_EQ(waiter, &sleeper.waiter);
      EXPECT_GT(top - waiter->value, 16U << 10);
    };
    for (const int value : {1, 2}) {
      expect_off_stack(internal::ChanDirection::kRecv);
      chan.Send(TypeParam(value));
    }
    expect_off_stack(internal::ChanDirection::kSend);
    EXPECT_EQ(*chan.Recv(), 3);
    expect_off_stack(internal::ChanDirection::kSend);
    scope.Cancel();
  });
}

TEST(Chan, DestroysItsBufferedValues) {
  {
    const Chan<TrackedInt> chan(3);
    for (int i = 0; i < 8; ++i) {
      chan.Send(i);
      if (i >= 2) chan.Recv();
    }
    EXPECT_EQ(TrackedInt::instance_count, 2);
  }
  EXPECT_EQ(TrackedInt::instance_count, 0);
}

struct alignas(256) Large {
  Large(std::uint8_t fill) { bytes.fill(fill); }  // NOLINT(google-explicit-constructor)
  Large(const Large& other) : bytes(other.bytes) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(this) % alignof(Large), 0U);
  }
  Large& operator=(const Large&) = default;
  std::array<std::uint8_t, 4096> bytes;
};

WEFT_TEST(Chan, CarriesLargeOverAlignedValues) {
  for (const int capacity : {0, 3}) {
    const Chan<Large> chan(capacity);
    WaitGroup group;
    group.Go([&] {
      for (std::uint8_t i = 0; i < 20; ++i) chan.Send(i);
    });
    for (std::uint8_t i = 0; i < 20; ++i) EXPECT_EQ(chan.Recv()->bytes, Large(i).bytes);
  }
}

struct Request {
  Chan<Request> next = Chan<Request>::Nil();
  std::string text;
};

TEST(Chan, CarriesEveryKindOfValue) {
  const auto round_trip = []<class T>(T value) {
    const Chan<T> chan(1);
    chan.Send(std::move(value));
    return *chan.Recv();
  };
  EXPECT_EQ(round_trip('x'), 'x');
  EXPECT_EQ(round_trip(-0.5), -0.5);
  EXPECT_EQ(round_trip(std::monostate()), std::monostate());
  EXPECT_EQ(round_trip(std::array<char, 3>{1, 2, 3}), (std::array<char, 3>{1, 2, 3}));
  EXPECT_EQ(*round_trip(std::make_unique<int>(3)), 3);
  EXPECT_EQ(round_trip(Request{.text = "self"}).text, "self");
  EXPECT_EQ(round_trip(absl::NotFoundError("x")), absl::NotFoundError("x"));
  EXPECT_EQ(round_trip(std::optional<int>()), std::nullopt);
}

TEST(Chan, DistinguishesStatusValueFromRecvError) {
  const Chan<absl::Status> errors(1);
  errors.Send(absl::NotFoundError("sent"));
  errors.Close();
  const absl::StatusOr<absl::Status> first = errors.Recv(Context::Background());
  ASSERT_TRUE(first.ok());
  EXPECT_EQ(*first, absl::NotFoundError("sent"));
  EXPECT_TRUE(IsOutOfRange(errors.Recv(Context::Background()).status()));
  const Context cancelled = GetContext(CancelScope(Context::Background()));
  EXPECT_TRUE(IsCancelled(errors.Recv(cancelled).status()));
}

TEST(Chan, CopiesLvalue) {
  const Chan<std::string> chan(3);
  std::string text(100, 'x');
  chan.Send(text);
  EXPECT_EQ(chan.TrySend(text), SendResult::kSent);
  EXPECT_TRUE(chan.Send(Context::Background(), text).ok());
  for (int i = 0; i < 3; ++i) EXPECT_EQ(chan.Recv(), std::string(100, 'x'));
  EXPECT_EQ(text.size(), 100U);
}

TEST(Chan, FailedSendKeepsValueOfConvertibleType) {
  const Chan<std::optional<std::string>> chan(1);
  const std::string expected(100, 'x');
  std::string text = expected;
  EXPECT_EQ(chan.TrySend(std::string(expected)), SendResult::kSent);
  EXPECT_EQ(chan.TrySend(std::move(text)), SendResult::kFull);
  EXPECT_EQ(text, expected);
  chan.Close();
  EXPECT_FALSE(chan.Send(Context::Background(), std::move(text)).ok());
  EXPECT_EQ(text, expected);
  EXPECT_EQ(chan.Recv().value_or(std::nullopt), expected);
}

// Its move constructor sometimes waits, and so occupies a slot for as long as a preemption would.
struct SlowMovable {
  explicit SlowMovable(int initial_number) : number(initial_number) {}
  SlowMovable(SlowMovable&& other) noexcept : number(other.number) {
    if (number % 8 == 0) Sleep(100us);
  }
  int number;
};

WEFT_TEST(Chan, KeepsOrderWhileMoveIsInProgress) {
  const Chan<SlowMovable> chan(2);
  WaitGroup group;
  group.Go([&] {
    for (int i = 0; i < 40; ++i) chan.Send(SlowMovable(i));
  });
  for (int i = 0; i < 40; ++i) EXPECT_EQ(chan.Recv()->number, i);
}

TEST(Chan, WaitersBehindSlowMoveHoldNoThreads) {
  struct Gated {
    Gated(int initial_number, const Chan<int>* initial_gate)
        : number(initial_number), gate(initial_gate) {}
    Gated(Gated&& other) noexcept : number(other.number), gate(other.gate) {
      if (gate != nullptr) gate->Recv();
    }
    int number;
    const Chan<int>* gate;
  };
  RunAtEachProcs({.max_threads = 16}, [] {
    constexpr int kPairCount = 100;
    const Chan<int> gate;
    const Chan<Gated> chan(1);
    std::vector<int> received(kPairCount);
    WaitGroup group;
    for (int i = 0; i < kPairCount; ++i) {
      GoUntilParked(group, [&, i] { chan.Send(Gated(i, i == 0 ? &gate : nullptr)); });
      GoUntilParked(group, [&, i] { received[i] = chan.Recv()->number; });
    }
    gate.Close();
    group.Wait();
    EXPECT_TRUE(std::ranges::equal(received, std::views::iota(0, kPairCount)));
  });
}

TEST(Chan, HandlesCompareAndHashByChannel) {
  const Chan<int> chan(1);
  const SendChan<int> send_chan = chan;
  const RecvChan<int> recv_chan = chan;
  send_chan.Send(1);
  EXPECT_EQ(recv_chan.Recv(), 1);
  EXPECT_TRUE(send_chan == chan && recv_chan == send_chan && chan != Chan<int>(1));
  EXPECT_EQ(absl::HashOf(chan), absl::HashOf(recv_chan));
  EXPECT_EQ((std::unordered_set<Chan<int>>{chan, chan, Chan<int>()}).size(), 2U);
  static_assert(sizeof(chan) == sizeof(void*));
  static_assert(!std::is_constructible_v<Chan<int>, RecvChan<int>>);
  static_assert(!std::is_constructible_v<SendChan<int>, RecvChan<int>>);
}

TEST(Chan, IterationReceivesOnlyValuesThatItYields) {
  static_assert(std::ranges::input_range<const Chan<std::unique_ptr<int>>>);
  const Chan<int> chan(5);
  for (int i = 0; i < 5; ++i) chan.Send(i);
  for (const int value : chan) {
    if (value == 1) break;
  }
  int sum = 0;
  for (const int value : chan | std::views::take(2)) sum += value;
  EXPECT_EQ(sum, 2 + 3);
  EXPECT_EQ(chan.TryRecv(), 4);
}

TEST(Chan, NilIsNeverReady) {
  const Chan<int> nil = Chan<int>::Nil();
  EXPECT_FALSE(nil);
  EXPECT_TRUE(nil == RecvChan<int>());
  EXPECT_EQ(nil.size() + nil.capacity(), 0U);
  EXPECT_EQ(nil.TrySend(1), SendResult::kFull);
  EXPECT_FALSE(nil.TryRecv().closed());
  weft::Run({.procs = 1}, [&] {
    std::atomic<bool> returned = false;
    GoUntilParked([&] { nil.Send(1), returned = true; });
    GoUntilParked([&] { nil.Recv(), returned = true; });
    const CancelScope scope(Context::Background(), 2ms);
    EXPECT_TRUE(absl::IsDeadlineExceeded(nil.Recv(scope.context()).status()));
    EXPECT_FALSE(returned);
  });
}

TEST(Chan, SkipsAbandonedWaiters) {
  const Chan<int> chan(1);
  weft::Run([&] {
    Go([&] { chan.Recv(); });
    WaitForReceiver(chan);
  });
  chan.Send(1);
  EXPECT_EQ(chan.TryRecv(), 1);
}

TEST(Chan, ShutdownWaitsForTransferBehindSlowMove) {
  static std::atomic<int> move_count;
  struct SlowMovable {
    SlowMovable() = default;
    SlowMovable(SlowMovable&& /*other*/) noexcept {
      if (++move_count == 1) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  };
  for (int round = 0; round < 5; ++round) {
    const Chan<SlowMovable> chan(1);
    move_count = 0;
    weft::Run({.procs = 2}, [&] {
      Go([&] { chan.Send(SlowMovable()); });
      YieldUntil([] { return move_count != 0; });
      Go([&] { chan.Recv(); });
      YieldUntil([&] { return chan.size() == 0; });
    });
    EXPECT_EQ(chan.TrySend(SlowMovable()), SendResult::kSent);
  }
}

// The waker keeps computing or, on one processor, keeps waking another goroutine.
TEST(Chan, WokenGoroutineRunsWhileWakerStaysBusy) {
  for (const int procs : {1, 2, 8}) {
    weft::Run(MakeNonPreemptiveOptions(procs), [procs] {
      std::atomic<int> received = 0;
      const Chan<int> start;
      const Chan<int> ping_pong;
      GoUntilParked([&] { received = start.Recv().value_or(-1); });
      GoUntilParked([ping_pong] {
        while (ping_pong.Recv()) {
        }
      });
      // A machine that is still spinning would steal the woken goroutine without being notified.
      BusyWaitUntil([procs] { return internal::TakeSchedulerSnapshot().idle_procs == procs - 1; });
      start.Send(7);
      RepeatUntil([&] { return received != 0; },
                  [&] {
                    if (procs == 1) ping_pong.Send(1);
                  });
      EXPECT_EQ(received, 7);
      ping_pong.Close();
    });
  }
}

TEST(ChanDeathTest, ReportsMisuse) {
  const Chan<int> words;
  const Chan<std::string> objects(1);
  EXPECT_FATAL((words.Close(), words.Send(1)), "send on closed channel");
  EXPECT_FATAL((objects.Close(), objects.Send("")), "send on closed channel");
  EXPECT_FATAL(weft::Run([&] {
                 Go([&] { WaitForSender(words), words.Close(); });
                 words.Send(1);
               }),
               "send on closed channel");
  EXPECT_FATAL(Chan<int>::Nil().Close(), "close of nil channel");
  EXPECT_FATAL(Chan<int>(-3), "channel capacity -3 is negative");
  EXPECT_FATAL(Chan<Large>(std::size_t{1} << 60), "channel capacity [0-9]+ is too large");
}

}  // namespace
}  // namespace weft

// NOLINTEND(bugprone-use-after-move)
