// Tests of locked memory, of mapping names, and of the memory that remains after a burst.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <source_location>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/process_limits.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/stack/testing/kernel.h"
#include "weft/testing/test_util.h"
#include "weft/tests/deployment/child_process.h"
#include "weft/weft.h"

namespace weft {
namespace {

using stack_testing::ReadProcStatusBytes;

constexpr std::size_t kMiB = 1 << 20;

void WaitForScavenger(absl::FunctionRef<bool()> condition,
                      std::source_location location = std::source_location::current()) {
  RepeatUntil(condition, [] { Sleep(std::chrono::milliseconds(50)); }, location);
}

void LockAllMemory() {
  SkipUnless(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "permission to lock memory");
  constexpr std::size_t kProbeBytes = 8192 * kMiB;
  void* const probe = mmap(nullptr, kProbeBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SkipUnless(probe != MAP_FAILED, "an unlimited RLIMIT_MEMLOCK");
  munmap(probe, kProbeBytes);
}

void CheckOwnStackIsLockedAndGuarded() {
  const Stack& stack = internal::CurrentGoroutine()->stack;
  const std::size_t page_size = internal::GetPageSize();
  std::byte* const top_page = stack.bottom() + ((stack.size - 1) / page_size * page_size);
  WEFT_CHECK(internal::IsMemoryLocked(top_page, page_size));
  WEFT_CHECK(internal::IsMemoryLocked(stack.bottom(), page_size));
  WEFT_CHECK(!stack_testing::IsReadable(stack.bottom() - 1));
}

struct LockedMemoryCase {
  const char* name;
  bool locks_before_runtime;
  bool has_guard_regions;
};

using LockedMemory = testing::TestWithParam<LockedMemoryCase>;
INSTANTIATE_TEST_SUITE_P(, LockedMemory,
                         testing::Values(LockedMemoryCase{"BeforeRuntime", true, true},
                                         LockedMemoryCase{"InMainGoroutine", false, true},
                                         LockedMemoryCase{"OnOldKernel", true, false}),
                         [](const auto& test) { return test.param.name; });

TEST_P(LockedMemory, StacksAreLockedAndOnlyUsedPagesAreResident) {
  RunInChildProcess([] {
    if (!GetParam().has_guard_regions) stack_testing::DenyGuardRegions();
    if (GetParam().locks_before_runtime) LockAllMemory();
    weft::Run({.procs = 2}, [] {
      constexpr int kGoroutineCount = 500;
      if (!GetParam().locks_before_runtime) LockAllMemory();
      const std::size_t initial_bytes = ReadStackUsage().resident_bytes;
      const ScopedParkedGoroutines parked(
          kGoroutineCount, [] { CallAtDepth(100, &CheckOwnStackIsLockedAndGuarded); });
      const std::size_t peak_bytes = ReadStackUsage().resident_bytes;
      EXPECT_LT(peak_bytes, initial_bytes + (kGoroutineCount * kMiB / 4));
      // Unused pages are released, and the goroutines check again that their stacks are locked.
      WaitForScavenger([&] {
        return ReadStackUsage().resident_bytes < peak_bytes - (kGoroutineCount * kMiB / 32);
      });
    });
  });
}

TEST(LockedMemoryDeathTest, ExceededLimitIsNamed) {
  RunInChildProcess([] { DropRootPrivileges(); });
  if (IsSkipped()) return;
  const auto exceed_limit = [] {
    DropRootPrivileges();
    weft::Run({.procs = 1}, [] {
      const internal::ScopedResourceLimit limit(RLIMIT_MEMLOCK, 64 << 10);
      WEFT_CHECK(mlockall(MCL_FUTURE) == 0);
      const ScopedParkedGoroutines parked(100);
    });
  };
  EXPECT_FATAL(exceed_limit(), "mlockall with ulimit -l 64,");
}

TEST(Burst, MemoryReturnsAndRecordsRemainUsable) {
  RunInChildProcess([] {
    weft::Run({.procs = 2, .stack_limit = 32 << 10}, [] {
      constexpr int kGoroutineCount = 100'000;  // Their records take 24 MiB.
      static std::atomic<int> call_count = 0;
      const std::size_t initial_bytes = ReadProcStatusBytes("RssAnon");
      {
        const ScopedParkedGoroutines burst(kGoroutineCount, [] { ++call_count; });
      }
      WaitForScavenger([&] { return ReadProcStatusBytes("RssAnon") < initial_bytes + (2 * kMiB); });

      const auto count_records = [] {
        int count = 0;
        internal::ForEachGoroutineRecord([&](const internal::Goroutine& /*record*/) { ++count; });
        return count;
      };
      const int record_count = count_records();
      {
        const ScopedParkedGoroutines burst(kGoroutineCount / 5, [] { ++call_count; });
      }
      EXPECT_EQ(call_count, 2 * (kGoroutineCount + (kGoroutineCount / 5)));
      EXPECT_EQ(count_records(), record_count);
    });
  });
}

// A kernel needs CONFIG_ANON_VMA_NAME to store names, so the test also records the requests.
struct NamingRequest {
  std::uintptr_t begin;
  std::size_t size;
  const char* name;
  bool succeeded;
};
constinit std::array<NamingRequest, 256> naming_requests{};
constinit std::atomic<std::size_t> naming_request_count = 0;

void ExpectMappingName(const void* address, std::string_view expected_name) {
  const NamingRequest* latest = nullptr;
  for (const NamingRequest& request : naming_requests) {
    if (reinterpret_cast<std::uintptr_t>(address) - request.begin < request.size) latest = &request;
  }
  ASSERT_NE(latest, nullptr) << expected_name;
  EXPECT_EQ(latest->name, expected_name);
  std::ifstream maps("/proc/self/maps");
  EXPECT_EQ(std::string(std::istreambuf_iterator(maps), {}).contains(expected_name),
            latest->succeeded);
}

TEST(Mappings, AreNamed) {
  RunInChildProcess([] {
    weft::Run({.procs = 1}, [] {
      ExpectMappingName(__builtin_frame_address(0), "weft: goroutine stacks");
      ExpectMappingName(internal::CurrentGoroutine(), "weft: runtime");
      ExpectMappingName(&CurrentThread(), "weft: thread stack");
    });
  });
}

}  // namespace
}  // namespace weft

// Replaces libc's function, and forwards each call to the kernel.
extern "C" int prctl(int option, ...) noexcept {
  constexpr int kSetVma = 0x53564d41;
  va_list list;
  va_start(list, option);
  std::array<std::uintptr_t, 4> arguments;
  for (std::uintptr_t& argument : arguments) argument = va_arg(list, std::uintptr_t);
  va_end(list);
  const long result =
      syscall(SYS_prctl, option, arguments[0], arguments[1], arguments[2], arguments[3]);
  if (option == kSetVma) {
    weft::naming_requests[weft::naming_request_count++ % weft::naming_requests.size()] = {
        arguments[1], arguments[2], reinterpret_cast<const char*>(arguments[3]), result == 0};
  }
  return static_cast<int>(result);
}
