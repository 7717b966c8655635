#include "weft/scheduler/parker.h"

#include <chrono>
#include <memory>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/time.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/fixture.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeout = 30s;

WEFT_TEST(Parker, HoldsAtMostOnePermit) {
  Parker parker;
  parker.Unpark();
  parker.Unpark();
  EXPECT_TRUE(parker.ParkFor(0s));
  const Time start_time = Now();
  EXPECT_FALSE(parker.ParkFor(2ms));
  EXPECT_GE(Now() - start_time, 2ms);
}

WEFT_TEST(Parker, AlternatesWithGoroutineAndPlainThread) {
  constexpr int kRoundCount = 2000;
  Parker request;
  Parker reply;
  int counter = 0;
  const auto serve = [&] {
    for (int round = 0; round < kRoundCount; ++round) {
      request.Park();
      ++counter;
      reply.Unpark();
    }
  };
  const auto call = [&] {
    for (int expected = counter + 1, round = 0; round < kRoundCount; ++round, ++expected) {
      request.Unpark();
      ASSERT_TRUE(reply.ParkFor(kTimeout));
      ASSERT_EQ(counter, expected);
    }
  };
  Go(serve);
  call();
  const std::jthread thread(serve);
  call();
}

WEFT_TEST(Parker, KeepsPermitThatRacesWithTimeout) {
  for (int round = 0; round < 500; ++round) {
    auto parker = std::make_unique<Parker>();
    Go([&parker = *parker, round] {
      Sleep(round % 50 * 1us);
      parker.Unpark();
    });
    ASSERT_TRUE(parker->ParkFor(25us) || parker->ParkFor(kTimeout));
  }
}

TEST(ParkerDeathTest, RejectsSecondWaiter) {
  const auto park_twice = [] {
    Parker parker;
    Go([&] { parker.Park(); });
    parker.Park();
  };
  EXPECT_DEATH(weft::Run(park_twice), "another caller is parked");
}

}  // namespace
}  // namespace weft
