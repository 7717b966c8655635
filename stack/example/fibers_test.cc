#include <unistd.h>

#include <cstdlib>

#include "gtest/gtest.h"

namespace {

TEST(FibersDeathTest, RunInRoundRobinOrder) {
  const auto run = [] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const char* program = std::getenv("FIBERS");
    execl(program, program, nullptr);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "^ping 1\npong 1\nping 2\npong 2\n$");
}

}  // namespace
