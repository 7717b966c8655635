// World stops beside goroutines that spend most of their time inside the memory allocator. It is
// linked with each allocator in turn.

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// The blocks overflow a thread's cache, so the allocator takes its shared locks.
void AllocateAndFreeBlocks() {
  std::array<void* volatile, 64> blocks;
  for (const std::size_t size : {3'000, 30'000, 300'000}) {
    for (void* volatile& block : blocks) {
      block = std::malloc(size);
      static_cast<volatile char*>(block)[size / 2] = 1;
    }
    for (void* volatile& block : blocks) std::free(block);
  }
}

void StartAllocatingGoroutines(const std::atomic<bool>& stop_requested) {
  constexpr int kGoroutineCount = 4;
  std::atomic<int> started_count = 0;
  for (int index = 0; index < kGoroutineCount; ++index) {
    Go([&] {
      for (++started_count; !stop_requested;) AllocateAndFreeBlocks();
    });
  }
  SleepUntil([&] { return started_count == kGoroutineCount; });
}

TEST(Allocator, IsTheExpectedOne) {
  const char* const symbol = std::getenv("ALLOCATOR_SYMBOL");
  ASSERT_NE(symbol, nullptr);
  Dl_info expected{};
  Dl_info actual{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, symbol), &expected), 0);
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "malloc"), &actual), 0);
  EXPECT_EQ(actual.dli_fbase, expected.dli_fbase);
}

WEFT_TEST(Allocator, StopTheWorldCallbackMayAllocate) {
  std::atomic<bool> stop_requested = false;
  StartAllocatingGoroutines(stop_requested);
  for (int round = 0; round < 8; ++round) {
    Sleep(500us);
    EXPECT_EQ(StopTheWorld(&AllocateAndFreeBlocks), absl::OkStatus());
  }
  stop_requested = true;
  WaitForOtherGoroutines();
}

TEST(AllocatorDeathTest, ExitHandlerMayAllocate) {
  const auto main = [] {
    static const std::atomic<bool> kNeverStop = false;
    std::atexit([] {
      AllocateAndFreeBlocks();
      std::fputs("allocated", stderr);
    });
    StartAllocatingGoroutines(kNeverStop);
  };
  for (const int procs : {1, 2, 8}) {
    EXPECT_EXIT(Main({.procs = procs}, main), testing::ExitedWithCode(0), "^allocated$");
  }
}

}  // namespace
}  // namespace weft
