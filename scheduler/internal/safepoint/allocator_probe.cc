#include "weft/scheduler/internal/safepoint/allocator_probe.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>

#include <cstdint>
#include <cstdlib>

#include "weft/base/clock.h"
#include "weft/base/jemalloc.h"
#include "weft/base/library_kind.h"
#include "weft/base/sanitizer.h"
#include "weft/base/start_thread.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

// Unlike mallinfo2, every tcmalloc defines it. The reference is weak so that it does not add
// glibc's allocator to a static program that has another.
[[gnu::weak]] struct mallinfo ReadMallocStatistics() asm("mallinfo");

namespace {

// The helper thread counts as blocked if it sleeps for most of one such interval.
constexpr Nanos kBlockedCheckInterval = kMillisecond;

void AcquireAndReleaseAllocatorLocks() {
  if (IsJemallocLinked()) {
    std::uint64_t epoch = 1;
    ControlJemalloc("epoch", nullptr, nullptr, &epoch, sizeof epoch);
  } else if (&ReadMallocStatistics != nullptr) {
    ReadMallocStatistics();
  }
}

}  // namespace

bool IsMallocReplaced() {
  dl_find_object object{};
  return !kSanitized && (_dl_find_object(reinterpret_cast<void*>(&std::malloc), &object) != 0 ||
                         ClassifyLibrary(object.dlfo_link_map->l_name) != LibraryKind::kLibc);
}

AllocatorProbe::AllocatorProbe() {
  if (StartHelperThread<[](AllocatorProbe& self) { self.RunHelperThread(); }>(thread_, *this) ==
      0) {
    thread_started_.Sleep();
  }
}

AllocatorProbe::~AllocatorProbe() {
  if (!started()) return;
  check_requested_.Wake();
  pthread_join(thread_, nullptr);
}

void AllocatorProbe::RunHelperThread() {
  thread_probe_.emplace();
  thread_started_.Wake();
  check_requested_.Sleep();
  AcquireAndReleaseAllocatorLocks();
  check_finished_.Wake();
}

bool AllocatorProbe::AreAllLocksFree(Nanos deadline) {
  const ThreadProbe& helper = thread_probe_.value();
  check_requested_.Wake();
  for (;;) {
    const Nanos cpu_time = helper.CpuTime();
    if (check_finished_.Sleep(MonotonicNow() + kBlockedCheckInterval)) return true;
    const bool is_blocked = helper.CpuTime() - cpu_time < kBlockedCheckInterval / 2 &&
                            helper.ReadState() != ThreadProbe::State::kRunning;
    if (is_blocked || MonotonicNow() >= deadline) return check_finished_.woken();
  }
}

}  // namespace weft::internal
