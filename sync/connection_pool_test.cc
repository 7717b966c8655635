#include "weft/sync/connection_pool.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <utility>

#include "gtest/gtest.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

// Its connections are numbered from 1, and count themselves while they are open.
struct FakeDatabase {
  using Pool = ConnectionPool<std::shared_ptr<int>>;

  Pool::Options MakeOptions(int capacity) {
    const auto connect = [this, capacity](const Context&) -> absl::StatusOr<std::shared_ptr<int>> {
      if (refuses_connections) return absl::UnavailableError("refused");
      EXPECT_LE(++open_count, capacity);
      return std::shared_ptr<int>(new int(++last_id), [this](const int* id) {
        --open_count;
        delete id;
      });
    };
    return {.capacity = capacity, .connect = connect};
  }

  std::atomic<int> last_id = 0;
  std::atomic<int> open_count = 0;
  bool refuses_connections = false;
};

int AcquireAndGetId(FakeDatabase::Pool& pool) {
  return **pool.Acquire(Context::Background()).value();
}

WEFT_TEST(ConnectionPoolTest, StaysWithinCapacityUnderContention) {
  FakeDatabase database;
  {
    FakeDatabase::Pool pool(database.MakeOptions(3));
    RunOnGoroutinesAndThreads(10, 2, [&] {
      for (int round = 0; round < 50; ++round) {
        auto lease = pool.Acquire(Context::Background()).value();
        const int id = std::exchange(**lease, 0);
        EXPECT_NE(id, 0);  // No other caller has this connection.
        Yield();
        **lease = id;
        if (round == 25) lease.Discard();
      }
    });
    EXPECT_LE(database.last_id, 3 + 12);
  }
  EXPECT_EQ(database.open_count, 0);
}

WEFT_TEST(ConnectionPoolTest, WaitsForReleaseOrContext) {
  FakeDatabase database;
  FakeDatabase::Pool pool(database.MakeOptions(1));
  WaitGroup waiter;
  const auto lease = pool.Acquire(Context::Background());
  const CancelScope timeout(Context::Background(), std::chrono::milliseconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(pool.Acquire(timeout.context()).status()));
  GoUntilParked(waiter, [&] { EXPECT_EQ(AcquireAndGetId(pool), 1); });
}

WEFT_TEST(ConnectionPoolTest, ClosesConnectionAfterCancellationOrException) {
  FakeDatabase database;
  FakeDatabase::Pool pool(database.MakeOptions(1));
  {
    const CancelScope scope(Context::Background());
    const auto lease = pool.Acquire(scope.context());
    scope.Cancel();
  }
  EXPECT_EQ(AcquireAndGetId(pool), 2);
  const auto throw_with_lease = [&] {
    const auto lease = pool.Acquire(Context::Background());
    throw std::runtime_error("thrown");
  };
  EXPECT_THROW(throw_with_lease(), std::runtime_error);
  EXPECT_EQ(AcquireAndGetId(pool), 3);
}

WEFT_TEST(ConnectionPoolTest, FailedConnectReleasesItsSlot) {
  FakeDatabase database{.refuses_connections = true};
  FakeDatabase::Pool pool(database.MakeOptions(1));
  EXPECT_TRUE(absl::IsUnavailable(pool.Acquire(Context::Background()).status()));
  database.refuses_connections = false;
  EXPECT_EQ(AcquireAndGetId(pool), 1);
}

WEFT_TEST(ConnectionPoolTest, ClosesUnusableAndExpiredConnections) {
  FakeDatabase database;
  FakeDatabase::Pool::Options options = database.MakeOptions(2);
  options.is_reusable = [](std::shared_ptr<int>& id) { return *id != 1; };
  FakeDatabase::Pool checked_pool(options);
  for (const int expected_id : {1, 2, 2}) EXPECT_EQ(AcquireAndGetId(checked_pool), expected_id);

  options.idle_timeout = std::chrono::microseconds(1);
  FakeDatabase::Pool expiring_pool(options);
  EXPECT_EQ(AcquireAndGetId(expiring_pool), 3);
  Sleep(2 * options.idle_timeout);
  EXPECT_EQ(AcquireAndGetId(expiring_pool), 4);
}

TEST(ConnectionPoolDeathTest, ReportsMisuse) {
  FakeDatabase database;
  EXPECT_FATAL(FakeDatabase::Pool(database.MakeOptions(0)), "`capacity` is 0");
  auto pool = std::make_unique<FakeDatabase::Pool>(database.MakeOptions(1));
  auto lease = pool->Acquire(Context::Background()).value();
  EXPECT_FATAL(pool.reset(), "while a connection was leased");
  lease.Discard();
  EXPECT_FATAL(*lease, "after Discard");
}

}  // namespace
}  // namespace weft
