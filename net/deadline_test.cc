#include <atomic>
#include <string>

#include "weft/net/test_support.h"

namespace weft::net {
namespace {

WEFT_TEST(DeadlineTest, ExpiredDeadlineFailsCallsAndKeepsPendingData) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    EXPECT_OK(peer.Write("kept"));
    for (const Time past_deadline : {Now(), Time(), Time::min()}) {
      local.SetDeadline(past_deadline);
      EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kDeadlineExceeded, "deadline exceeded"));
      EXPECT_TRUE(HasStatus(local.Write("x"), StatusCode::kDeadlineExceeded));
    }
    local.SetDeadline(kNoDeadline);
    EXPECT_EQ(ValueOrDie(ReadSome(local)), "kept");
    EXPECT_OK(local.Close());
    EXPECT_EQ(ReadToEnd(peer), "");
  });
}

WEFT_TEST(DeadlineTest, ReadDeadlineNeverExpiresEarlyOrAffectsWrites) {
  ForEachStreamType([](Conn& local, Conn& /*peer*/) {
    const Time deadline = Now() + 3ms;
    local.SetReadDeadline(deadline);
    EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kDeadlineExceeded));
    EXPECT_GE(Now(), deadline);
    EXPECT_OK(local.Write("x"));
  });
}

WEFT_TEST(DeadlineTest, TimedOutWriteReportsBytesWritten) {
  const std::string sent = MakeTestData(kLargeTransferSize);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    std::size_t bytes_written = 0;
    local.SetWriteDeadline(Now() + 5ms);
    EXPECT_TRUE(HasStatus(local.Write(sent, &bytes_written), StatusCode::kDeadlineExceeded));
    EXPECT_OK(local.Close());
    EXPECT_TRUE(ReadToEnd(peer) == sent.substr(0, bytes_written));
  });
}

WEFT_TEST(DeadlineTest, AppliesToAlreadyBlockedCalls) {
  const std::string large_data(kLargeTransferSize, 'x');
  for (const Duration delay : {-1h + 0ms, 2ms}) {
    ForEachStreamType([&](Conn& local, Conn& /*peer*/) {
      WaitGroup group;
      for (int i = 0; i < 2; ++i) {
        GoUntilParked(
            group, [&] { EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kDeadlineExceeded)); });
        GoUntilParked(group, [&] {
          EXPECT_TRUE(HasStatus(local.Write(large_data), StatusCode::kDeadlineExceeded));
        });
      }
      local.SetDeadline(Now() + delay);
    });
  }
}

WEFT_TEST(DeadlineTest, ExtendedDeadlineKeepsCallBlocked) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    // On a busy machine the first deadline may pass before it is extended. Then retry with a longer
    // timeout.
    for (Duration timeout = 5ms;; timeout *= 2) {
      absl::StatusOr<std::string> result;
      std::atomic<bool> read_returned = false;
      WaitGroup group;
      const internal::Goroutine& reader = GoUntilParked(group, [&] {
        result = ReadSome(local);
        read_returned = true;
      });
      const Time first_deadline = Now() + timeout;
      local.SetReadDeadline(first_deadline);  // The reader wakes, and parks again with a timer.
      SleepUntil([&] { return read_returned || IsParked(reader); });
      local.SetReadDeadline(Now() + 1h);
      const bool extended_in_time = Now() < first_deadline;
      SleepUntil([&] { return Now() > first_deadline + (timeout / 4); });
      EXPECT_OK(peer.Write("x"));
      group.Wait();
      local.SetReadDeadline(kNoDeadline);
      if (!result.ok()) ValueOrDie(ReadSome(local));
      if (!extended_in_time) continue;
      EXPECT_OK(result.status());
      return;
    }
  });
}

// After a short read, the next read waits for an event, and a busy runtime polls for those late.
TEST(DeadlineTest, PendingDataIsReadDespiteShortDeadline) {
  weft::Run({.procs = 1}, [] {
    auto [local, peer] = MakeConnectedPair();
    std::atomic<bool> done = false;
    WaitGroup group;
    group.Go([&] {
      while (!done) Yield();
    });
    int success_count = 0;
    for (int i = 0; i < 100; ++i) {
      EXPECT_OK(peer.Write("x"));
      local.SetReadDeadline(Now() + 200us);
      const bool ok = ReadSome(local).ok();
      success_count += ok ? 1 : 0;
      local.SetReadDeadline(kNoDeadline);
      if (!ok) ValueOrDie(ReadSome(local));
    }
    done = true;
    EXPECT_GT(success_count, 75);  // The thread may be descheduled before a Read begins.
  });
}

WEFT_TEST(DeadlineTest, ConcurrentDeadlineChangesLoseNoData) {
  const std::string sent = MakeTestData(300);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    std::atomic<bool> done = false;
    WaitGroup group;
    group.Go([&] {
      for (const char& byte : sent) {
        EXPECT_OK(peer.Write({&byte, 1}));
        Yield();
      }
    });
    group.Go([&] {
      for (int i = 0; !done; ++i) {
        local.SetReadDeadline(i % 3 == 0 ? kNoDeadline : Now() + ((i % 7 - 1) * 20us));
        Sleep(10us);
      }
    });
    std::string received;
    while (received.size() < sent.size()) {
      const absl::StatusOr<std::string> chunk = ReadSome(local);
      EXPECT_TRUE(chunk.ok() || HasStatus(chunk, StatusCode::kDeadlineExceeded)) << chunk.status();
      received += chunk.value_or("");
      Yield();
    }
    done = true;
    EXPECT_EQ(received, sent);
  });
}

WEFT_TEST(ContextTest, CancelEndsOnlyCallsWithThatContext) {
  const std::string large_data(kLargeTransferSize, 'x');
  ForEachStreamType([&](Conn& local, Conn& peer) {
    const CancelScope scope(Context::Background());
    const auto expect_canceled_read = [&] {
      EXPECT_TRUE(HasStatus(ReadSome(local, scope.context()), StatusCode::kCancelled, "read "));
    };
    WaitGroup canceled_calls;
    WaitGroup uncanceled_call;
    GoUntilParked(canceled_calls, expect_canceled_read);
    GoUntilParked(uncanceled_call, [&] { EXPECT_EQ(ValueOrDie(ReadSome(local)), "late"); });
    GoUntilParked(canceled_calls, expect_canceled_read);  // This one waits for the IoLock.
    GoUntilParked(canceled_calls, [&] {
      EXPECT_TRUE(HasStatus(local.Write(scope.context(), large_data), StatusCode::kCancelled));
    });
    scope.Cancel();
    canceled_calls.Wait();
    EXPECT_OK(peer.Write("late"));
    uncanceled_call.Wait();
    expect_canceled_read();
  });
}

WEFT_TEST(ContextTest, DeadlineEndsRead) {
  ForEachStreamType([](Conn& local, Conn& /*peer*/) {
    const CancelScope scope(Context::Background(), 2ms);
    EXPECT_TRUE(HasStatus(ReadSome(local, scope.context()), StatusCode::kDeadlineExceeded));
  });
}

}  // namespace
}  // namespace weft::net
