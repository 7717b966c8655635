// This test is a separate program, because it replaces operator new.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <memory>

#include "gtest/gtest.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/go.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/context.h"
#include "weft/sync/select.h"
#include "weft/testing/test_util.h"

namespace {

constinit std::atomic<int> goroutine_allocation_count{0};

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (weft::internal::CurrentGoroutine() != nullptr) ++goroutine_allocation_count;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace weft {
namespace {

using namespace std::chrono_literals;

WEFT_TEST(Select, NeverAllocates) {
  constexpr int kRoundCount = 1000;
  const int initial_count = goroutine_allocation_count;
  const Chan<int> words;
  const Chan<std::unique_ptr<int>> objects;
  const Chan<int> idle;
  const CancelScope scope(Context::Background(), 1h);
  const Context context = scope.context();
  const int count_after_setup = goroutine_allocation_count;
  ASSERT_GT(count_after_setup, initial_count)
      << "operator new did not count the creation of the channels";

  Go([words, objects] {
    for (int i = 0; i < kRoundCount; ++i) {
      i % 2 == 0 ? words.Send(i) : static_cast<void>(objects.Recv());
    }
  });
  int transfer_count = 0;
  int fallback_count = 0;
  for (int i = 0; i < kRoundCount; ++i) {
    Select(OnRecv(words, [&] { ++transfer_count; }),
           OnSend(objects, std::unique_ptr<int>(), [&] { ++transfer_count; }),
           OnDone(context, [] {}), OnTimeout(1h, [] {}));
    Select(OnRecv(idle, [] {}), Otherwise([&] { ++fallback_count; }));
    Select(OnRecv(idle, [] {}), OnTimeout(1us, [&] { ++fallback_count; }));
  }
  EXPECT_EQ(goroutine_allocation_count, count_after_setup);
  EXPECT_EQ(transfer_count, kRoundCount);
  EXPECT_EQ(fallback_count, 2 * kRoundCount);
}

}  // namespace
}  // namespace weft
