// This file is compiled with -O2, at which libc's own errno fails these tests.
#include <ucontext.h>

#include <cerrno>
#include <cstddef>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

extern "C" int ReadErrnoAfterWaitInC(void (*wait)());

namespace {

using Body = int (*)(void (*wait)());

[[gnu::noinline]] int ReadErrnoAfterWaitInCpp(void (*wait)()) {
  errno = EDOM;
  wait();
  return errno;
}

// Runs `body` on a separate stack. Its call to `wait` resumes on another thread, whose errno is
// ERANGE.
int RunAcrossThreads(Body body) {
  static ucontext_t fiber;
  static ucontext_t caller;
  static Body current_body;
  static int result;
  current_body = body;
  std::vector<std::byte> stack(256 << 10);
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  fiber.uc_link = &caller;
  makecontext(&fiber, [] { result = current_body([] { swapcontext(&fiber, &caller); }); }, 0);
  swapcontext(&caller, &fiber);
  std::thread([] {
    errno = ERANGE;
    swapcontext(&caller, &fiber);
  }).join();
  return result;
}

TEST(ErrnoTest, IsCurrentAfterMigrationInCpp) {
  EXPECT_EQ(RunAcrossThreads(ReadErrnoAfterWaitInCpp), ERANGE);
}

TEST(ErrnoTest, IsCurrentAfterMigrationInC) {
  EXPECT_EQ(RunAcrossThreads(ReadErrnoAfterWaitInC), ERANGE);
}

TEST(ErrnoTest, HasSameAddressAsLibcErrno) { EXPECT_EQ(&errno, __errno_location()); }

}  // namespace
