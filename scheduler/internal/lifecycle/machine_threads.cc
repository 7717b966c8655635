#include "weft/scheduler/internal/lifecycle/machine_threads.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/functional/function_ref.h"
#include "weft/base/arena.h"
#include "weft/base/errno_saver.h"
#include "weft/base/note.h"
#include "weft/base/platform.h"
#include "weft/base/process_limits.h"
#include "weft/base/start_thread.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/machine_loop.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/stacks/live_stack.h"
#include "weft/scheduler/internal/state/arming_allocator.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/suspend_parked.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

// g0 needs little, but thread-local destructors also run on this stack.
constexpr std::size_t kMinStackSize = 1 << 20;

// A thread cannot recover if it fails to map its signal stack or to allocate while it starts. This
// is enough for the few threads that may be starting at once.
constexpr std::size_t kThreadStartupBytes = 2 << 20;

// A scan reads every parked stack, so it waits for this many exited threads, and for one more for
// each kGoroutinesPerExit goroutines.
constexpr std::size_t kMinExitsPerScan = 64;
constexpr std::size_t kGoroutinesPerExit = 256;

// A scan skips the goroutines that are on a thread, so one scan is not enough.
constexpr int kRequiredCleanScans = 2;

std::size_t ComputeStackSize() {
  std::size_t size = kMinStackSize;
  const auto add_thread_locals = [](dl_phdr_info* object, std::size_t /*size*/, void* total) {
    for (const ElfW(Phdr) & header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (header.p_type == PT_TLS) *static_cast<std::size_t*>(total) += header.p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(add_thread_locals, &size);
  return RoundUp(size, kStackGuardSize);
}

// Visits each word in the frames of the goroutines that are not on a thread.
void ForEachParkedWord(absl::FunctionRef<void(const void*)> visit) {
  ForEachParkedBatch(GetScheduler().goroutines, [&](std::span<Goroutine* const> suspended) {
    for (const Goroutine* goroutine : suspended) ForEachWordOfParked(*goroutine, visit);
  });
}

}  // namespace

MachineThreads::MachineThreads(Note& on_exit)
    : on_exit_(on_exit), stack_size_(ComputeStackSize()), scan_threshold_(kMinExitsPerScan) {
  pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
}

MachineThreads::~MachineThreads() {
  for (Slot& slot : slots_) {
    if (!slot.is_joinable) continue;
    pthread_join(slot.thread, nullptr);
    FinishJoin(slot);
  }
  for (const Slot& slot : slots_) UnmapPages(slot.mapping.data(), slot.mapping.size());
}

int MachineThreads::Create() {
  const std::size_t headroom =
      slots_.size() < kThreadsExemptFromHeadroom ? 0 : kThreadAddressSpaceHeadroom;
  if (ReadRemainingAddressSpace() < stack_size_ + kThreadStartupBytes + headroom) return ENOMEM;
  Slot* const slot = TakeSlot();
  if (slot == nullptr) return errno;
  const int error = StartThread(slot->thread, signal_mask_, slot->mapping.subspan(kStackGuardSize),
                                &RunThread, slot);
  slot->is_joinable = error == 0;
  if (error != 0) free_.PushFront(*slot);
  return error;
}

void* MachineThreads::RunThread(void* erased_slot) {
  Slot& slot = *static_cast<Slot*>(erased_slot);
  MachineThreads& self = *slot.owner;
  slot.thread_locals_begin = static_cast<std::byte*>(__builtin_frame_address(0));
  slot.thread_state = &CurrentThread();
  SetThreadName("weft-machine");
  observer.on_thread_start(/*is_machine=*/true, slot.thread_locals_begin);
  slot.exposed_stack = RunMachine(slot.id);
  observer.on_thread_exit();
  {
    const std::lock_guard lock(self.exited_mutex_);
    self.exited_.PushBack(slot);
  }
  self.on_exit_.Wake();
  return nullptr;
}

// Returns null, with errno set, if there is no memory for another stack.
MachineThreads::Slot* MachineThreads::TakeSlot() {
  if (Slot* slot = free_.PopFront()) return slot;
  if (const Scheduler& scheduler = GetScheduler(); scheduler.stacks_need_arming) {
    scheduler.stack_allocator->LimitGuards(ComputeGuardLimit(slots_.size() + 1));
  }
  const std::size_t size = kStackGuardSize + stack_size_;
  auto* const mapping = static_cast<std::byte*>(
      mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
  if (mapping == MAP_FAILED) return nullptr;
  if (mprotect(mapping + kStackGuardSize, stack_size_, PROT_READ | PROT_WRITE) != 0) {
    const ErrnoSaver errno_saver;
    UnmapPages(mapping, size);
    return nullptr;
  }
  NameMapping(mapping, size, "weft: thread stack");
  return &slots_.emplace_back(this, static_cast<int>(slots_.size()), std::span(mapping, size));
}

bool MachineThreads::JoinExited() {
  {
    const std::lock_guard lock(exited_mutex_);
    unjoined_.Append(exited_);
  }
  for (SlotQueue slots = std::exchange(unjoined_, {}); Slot* slot = slots.PopFront();) {
    if (pthread_tryjoin_np(slot->thread, nullptr) != 0) {
      unjoined_.PushBack(*slot);
      continue;
    }
    FinishJoin(*slot);
    slot->clean_scan_count = 0;
    quarantine_.PushBack(*slot);
  }
  if (quarantine_.size() >= scan_threshold_) ScanQuarantine();
  return !unjoined_.empty();
}

void MachineThreads::FinishJoin(Slot& slot) {
  slot.is_joinable = false;
  const std::size_t stack_bytes = slot.thread_locals_begin - slot.mapping.data();
  madvise(slot.mapping.data(), stack_bytes - (stack_bytes % GetPageSize()), MADV_DONTNEED);

  // A library that was told this stack's bounds, such as a JVM, may have protected part of it.
  if (const Stack stack = std::exchange(slot.exposed_stack, {})) {
    mprotect(stack.bottom(), stack.size, PROT_READ | PROT_WRITE);
    GetScheduler().stack_allocator->Free({&stack, 1});
  }
}

void MachineThreads::ScanQuarantine() {
  std::vector<Slot*> slots;
  while (Slot* slot = quarantine_.PopFront()) {
    ++slot->clean_scan_count;
    slots.push_back(slot);
  }
  const auto get_begin = [](const Slot* slot) -> const void* { return slot->thread_locals_begin; };
  std::ranges::sort(slots, {}, get_begin);
  ForEachParkedWord([&](const void* word) {
    const auto next = std::ranges::upper_bound(slots, word, {}, get_begin);
    if (next == slots.begin()) return;
    Slot& slot = *next[-1];
    // Every wait leaves the address of a ThreadState on the stack, and never uses it again.
    if (word < std::to_address(slot.mapping.end()) && word != slot.thread_state) {
      slot.clean_scan_count = 0;
    }
  });
  for (Slot* slot : slots) {
    (slot->clean_scan_count >= kRequiredCleanScans ? free_ : quarantine_).PushBack(*slot);
  }
  scan_threshold_ =
      quarantine_.size() + kMinExitsPerScan +
      (std::max<std::int64_t>(GetScheduler().processors.CountGoroutines(), 0) / kGoroutinesPerExit);
}

}  // namespace weft::internal
