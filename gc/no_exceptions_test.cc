// This file is compiled with -fno-exceptions.

#include "gtest/gtest.h"
#include "weft/gc/gc.h"
#include "weft/testing/simulate.h"

namespace weft::gc {
namespace {

TEST(WithoutExceptions, CollectsInASimulation) {
  const absl::Status status = sim::Simulate(1, [] {
    Vector<Ptr<int>> numbers;
    numbers.push_back(New<int>(7));
    Collect(Mode::kForceBlock);
    EXPECT_EQ(*numbers[0], 7);
  });
  EXPECT_EQ(status, absl::OkStatus());
}

}  // namespace
}  // namespace weft::gc
