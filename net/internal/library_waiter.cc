#include "weft/net/internal/library_waiter.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/net/internal/fd_wait.h"
#include "weft/net/internal/poller_io_source.h"
#include "weft/netpoll/io_batch.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/preemption.h"

namespace weft::internal {
namespace {

// The period of retries while no event can report readiness.
constexpr Nanos kLibraryRetryPeriod = 2 * kMillisecond;

// Returns null if the caller is a plain thread, or must keep its thread for a reason that precedes
// the scope, such as being in a callback from another library.
const std::byte* FindMigratableStackTop() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  Machine* const machine = GetMachine(scope.thread());
  if (machine == nullptr || MustKeepThread(*machine)) return nullptr;
  return GetInnermostStack(*machine->current()).top;
}

// The complement is not itself a word that RelocateErrnoPointers replaces.
[[gnu::noinline]] std::uintptr_t GetErrnoAddressComplement() {
  CompilerFence();
  return ~reinterpret_cast<std::uintptr_t>(&errno);
}

// Replaces the old address of errno with the new one, in the frames of all callers. It also reads
// their red zones, and variables that other goroutines may be writing.
[[gnu::noinline]] ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS ABSL_ATTRIBUTE_NO_SANITIZE_THREAD void
RelocateErrnoPointers(std::uintptr_t old_complement, std::uintptr_t new_complement,
                      const void* stack_top) {
  for (auto* word = static_cast<volatile std::uintptr_t*>(__builtin_frame_address(0));
       word < static_cast<const std::uintptr_t*>(stack_top); ++word) {
    if (~*word == old_complement) *word = ~new_complement;
  }
}

[[gnu::noinline]] void WaitWithMigration(const std::byte* stack_top,
                                         absl::FunctionRef<void()> wait) {
  // Saves every callee-saved register in this frame, from which the epilogue reloads it.
  __builtin_unwind_init();
  const AllowMigration allow_migration;
  const std::uintptr_t old_complement = GetErrnoAddressComplement();
  wait();
  const std::uintptr_t new_complement = GetErrnoAddressComplement();
  if (new_complement != old_complement) {
    RelocateErrnoPointers(old_complement, new_complement, stack_top);
  }
}

}  // namespace

LibraryWaiter::LibraryWaiter(Context context, const net::LibraryOptions& options)
    : context_(std::move(context)),
      migratable_stack_top_(options.allow_migration ? FindMigratableStackTop() : nullptr),
      batch_sends_(options.batch_sends) {}

// Under WithStack, some of the library's frames are on a stack that would not be relocated.
bool LibraryWaiter::MayMigrate() const {
  return migratable_stack_top_ != nullptr &&
         migratable_stack_top_ == GetInnermostStack(*CurrentGoroutine()).top;
}

bool LibraryWaiter::TryRunInBatch(Transfer& send) {
  // A simulation never flushes a batch.
  if (!batch_sends_ || GetCurrentSimulator() != nullptr) return false;
  PollerIoSource* const source = PollerIoSource::Find();
  if (source == nullptr || !source->batcher().enabled() || !MayMigrate()) return false;
  bool has_run = false;
  WaitWithMigration(migratable_stack_top_,
                    [&] { has_run = source->batcher().TryRunInBatch(send); });
  return has_run;
}

IoResult<> LibraryWaiter::Wait(std::span<const pollfd> fds, Nanos deadline, bool backs_off) {
  if (is_context_done()) return std::unexpected(IoError::kContextEnded);
  if (deadline != kNever && RuntimeNow() >= deadline) {
    return std::unexpected(IoError::kDeadlineExceeded);
  }
  const auto sleep = [&] {
    const Nanos wake_time = std::min(deadline, RuntimeNow() + kLibraryRetryPeriod);
    std::ignore = ParkOnDescriptors(context_, {}, wake_time);
  };
  const auto wait = [&] {
    if (backs_off) sleep();
    // The call that this replaces needs no epoll entry, so a failure to add one is not its error.
    if (!ParkOnDescriptors(context_, fds, deadline)) sleep();
  };
  if (MayMigrate()) {
    WaitWithMigration(migratable_stack_top_, wait);
  } else {
    const ThreadPin pin;
    wait();
  }
  if (is_context_done()) return std::unexpected(IoError::kContextEnded);
  return {};
}

}  // namespace weft::internal
