// A test on weft::testing.
#include <cerrno>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/testing/fixture.h"

#ifndef WEFT_SYSCALL_INCLUDE_ERRNO_H_
#error "weft's <errno.h> does not precede libc's"
#endif

WEFT_TEST(Consumer, RunsOnGoroutine) { EXPECT_NE(weft::GoroutineId(), 0U); }
