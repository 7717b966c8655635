#include "weft/stack/packer.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <span>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/test_util.h"
#include "weft/stack/overflow.h"
#include "weft/stack/testing/fiber.h"
#include "weft/stack/testing/kernel.h"
#include "weft/stack/testing/stack_test.h"

namespace weft::stack_testing {
namespace {

using internal::GetPageSize;

class Packer : public StackTest {
 protected:
  static constexpr std::size_t kLiveBytes = 352;

  void SetUp() override {
    if (!packer_.available()) GTEST_SKIP() << "this kernel has no guard regions";
  }

  static std::byte GetPattern(const Stack& stack) { return static_cast<std::byte>(stack.tag | 1); }

  // Allocates one stack for each element of `packed`, with kLiveBytes bytes of its pattern at the
  // top.
  std::vector<PackRequest> MakeRequests(std::span<PackedStack> packed) {
    std::vector<PackRequest> requests;
    for (const Stack& stack : Allocate(packed.size())) {
      std::fill(stack.top - kLiveBytes, stack.top, GetPattern(stack));
      requests.push_back({.stack = stack,
                          .stack_pointer = stack.top - kLiveBytes + kRedZoneSize,
                          .packed = &packed[requests.size()]});
    }
    return requests;
  }

  void UnpackAndCheck(std::span<const PackRequest> requests) {
    for (const PackRequest& request : requests) {
      const Stack& stack = request.stack;
      packer_.Unpack(stack, *request.packed);
      ASSERT_FALSE(*request.packed);
      ASSERT_EQ(std::count(stack.top - kLiveBytes, stack.top, GetPattern(stack)),
                std::ptrdiff_t{kLiveBytes});
      ASSERT_FALSE(IsReadable(stack.bottom() - 1));
    }
  }

  StackPacker packer_{*allocator_};
};

TEST_F(Packer, FiberResumesAfterUnpack) {
  const Stack stack = AllocateArmed();
  int result = 0;
  Fiber fiber(stack, [&](Fiber& self) {
    int local = 42;
    const int* volatile pointer = &local;
    ConsumeStack(kLimit / 2);
    self.Suspend();
    result = *pointer;
  });
  fiber.Resume();
  PackedStack packed;
  PackRequest request{stack, fiber.saved_stack_pointer(), &packed};
  ASSERT_EQ(packer_.Pack({&request, 1}), 1U);
  EXPECT_EQ(packed.bytes().size(), stack.top - request.stack_pointer + kRedZoneSize);
  EXPECT_EQ(allocator_->Measure().resident_bytes, 0U);
  packer_.Unpack(stack, packed);
  fiber.Resume();
  EXPECT_EQ(result, 42);
}

TEST_F(Packer, IsCompactAndReleasesMemory) {
  std::vector<PackedStack> packed(5000);
  std::vector<PackRequest> requests = MakeRequests(packed);
  const std::size_t mapping_count = CountMappings();
  ASSERT_EQ(packer_.Pack(requests), packed.size());
  EXPECT_LT(CountMappings(), mapping_count + 10);
  EXPECT_EQ(allocator_->Measure().resident_bytes, 0U);
  EXPECT_EQ(packer_.stats().stacks, packed.size());
  EXPECT_EQ(packer_.stats().live_bytes, packed.size() * kLiveBytes);
  EXPECT_LT(packer_.stats().store_bytes, packed.size() * 400);

  UnpackAndCheck(std::span(requests).subspan(1));
  packer_.Trim();
  EXPECT_EQ(packer_.stats().store_bytes, GetPageSize());
  UnpackAndCheck(std::span(requests).first(1));
  packer_.Trim();
  EXPECT_EQ(packer_.stats().store_bytes, 0U);
}

TEST_F(Packer, SkipsDeepAndUnrequestedStacks) {
  std::vector<PackedStack> packed(30);
  std::vector<PackRequest> requests = MakeRequests(packed);
  const Stack deep = requests[10].stack;
  requests[10].stack_pointer = deep.top - GetPageSize();
  const Stack unrequested = requests[20].stack;
  requests.erase(requests.begin() + 20);
  EXPECT_EQ(packer_.Pack(requests), 28U);
  EXPECT_FALSE(packed[10]);
  EXPECT_EQ(deep.top[-1], GetPattern(deep));
  EXPECT_EQ(unrequested.top[-1], GetPattern(unrequested));
}

TEST_F(Packer, PackedBytesCanBeRead) {
  PackedStack packed;
  std::vector<PackRequest> requests = MakeRequests({&packed, 1});
  const Stack stack = requests[0].stack;
  std::memcpy(stack.top - 16, "a frame", 8);
  EXPECT_TRUE(packed.bytes().empty());
  ASSERT_EQ(packer_.Pack(requests), 1U);
  EXPECT_STREQ(reinterpret_cast<const char*>(packed.Find(stack, stack.top - 16, 8)), "a frame");
  EXPECT_EQ(packed.Find(stack, stack.top - kLiveBytes, kLiveBytes), packed.bytes().data());
  EXPECT_EQ(packed.Find(stack, stack.top - kLiveBytes - 1, 1), nullptr);
  EXPECT_EQ(packed.Find(stack, stack.top - 4, 8), nullptr);
  EXPECT_EQ(packed.Find(stack, stack.top + 8, 8), nullptr);
}

TEST_F(Packer, UnpacksConcurrentlyWithPack) {
  std::vector<PackedStack> packed(1000);
  std::vector<PackRequest> requests = MakeRequests(packed);
  std::span first = std::span(requests).first(500);
  std::span second = std::span(requests).last(500);
  ASSERT_EQ(packer_.Pack(first), 500U);
  for (int round = 0; round < 10; ++round, std::swap(first, second)) {
    const std::jthread first_thread([&] { UnpackAndCheck(first.first(250)); });
    const std::jthread second_thread([&] { UnpackAndCheck(first.last(250)); });
    EXPECT_EQ(packer_.Pack(second), 500U);
    packer_.Trim();
  }
}

TEST_F(Packer, LeavesStacksUnchangedWhenOutOfMemory) {
  PackedStack packed;
  std::vector<PackRequest> requests = MakeRequests({&packed, 1});
  const auto run = [&] {
    LimitAddressSpace(1 << 20);
    const Stack& stack = requests[0].stack;
    std::_Exit(packer_.Pack(requests) == 0 && !packed && stack.top[-1] == GetPattern(stack) ? 0
                                                                                            : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST_F(Packer, ConcurrentAccessFaultsAndNeverReadsWrongValue) {
  static PackedStack packed;
  static Stack stack;
  const auto run = [this] {
    std::vector<PackRequest> requests = MakeRequests({&packed, 1});
    stack = requests[0].stack;
    InstallFaultHandler([](const void* address, const ucontext_t&) {
      if (packed.Explains(stack, address)) internal::Fatal("accessed a packed stack");
    });
    const internal::ScopedTimeout timeout;
    std::atomic<bool> started = false;
    const std::jthread reader([&] {
      for (const volatile std::byte* byte = stack.top - 1; *byte == GetPattern(stack);) {
        started = true;
      }
    });
    internal::WaitUntil([&] { return started.load(); });
    packer_.Pack(requests);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(2), "accessed a packed stack");
}

using PackerWithoutGuardRegions = StackTest;

TEST_F(PackerWithoutGuardRegions, PacksNothing) {
  const auto run = [this] {
    const Stack stack = AllocateArmed();
    DenyGuardRegions();
    StackPacker packer(*allocator_);
    PackedStack packed;
    PackRequest request{stack, stack.top - 64, &packed};
    std::_Exit(!packer.available() && packer.Pack({&request, 1}) == 0 && !packed ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft::stack_testing
