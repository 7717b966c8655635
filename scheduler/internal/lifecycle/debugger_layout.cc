// This file is compiled without access control, because a debugger also reads private fields.

#include "weft/scheduler/internal/lifecycle/debugger_layout.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/stack/stack.h"

namespace weft::internal {

struct LayoutEntry {
  const char* key;
  std::uintptr_t value;
};

extern "C" {
// The first entry with a null key ends the table.
[[gnu::used]] constinit std::array<LayoutEntry, 48> weft_gdb_layout{};
}

namespace {

// Returns the address of an array that has the name of each value of `Enum`.
template <class Enum>
std::uintptr_t BuildNameTable() {
  static constinit std::array<const char*, 48> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = ToString(static_cast<Enum>(i));
  return reinterpret_cast<std::uintptr_t>(names.data());
}

}  // namespace

void PublishDebuggerLayout(const Scheduler& scheduler) {
  const auto entries = std::to_array<LayoutEntry>({
      {"first_block", reinterpret_cast<std::uintptr_t>(&scheduler.goroutines.blocks_)},
      {"block.next", offsetof(GoroutinePool::Block, next)},
      {"block.goroutines", offsetof(GoroutinePool::Block, records)},
      {"block_length", GoroutinePool::kBlockSize},
      {"goroutine_size", sizeof(Goroutine)},
      {"goroutine.id", offsetof(Goroutine, id)},
      {"goroutine.parent_id", offsetof(Goroutine, parent_id)},
      {"goroutine.start_site", offsetof(Goroutine, start_site)},
      {"goroutine.status", offsetof(Goroutine, status_)},
      {"goroutine.wait_reason", offsetof(Goroutine, wait_reason)},
      {"goroutine.outcome", offsetof(Goroutine, outcome)},
      {"goroutine.cold_data", offsetof(Goroutine, cold_data)},
      {"goroutine.sp", offsetof(Goroutine, context.stack_pointer)},
      {"goroutine.pc", offsetof(Goroutine, context.resume_address)},
      {"goroutine.fp", offsetof(Goroutine, context.frame_pointer)},
      {"goroutine.slow_path_flags", offsetof(Goroutine, slow_path_flags)},
      {"goroutine.stack_top", offsetof(Goroutine, stack.top)},
      {"goroutine.stack", offsetof(Goroutine, stack)},
      {"stack.top", offsetof(Stack, top)},
      {"stack.size", offsetof(Stack, size)},
      {"cold_data.segment", offsetof(GoroutineColdData, segment)},
      {"segment.stack", offsetof(LinkedSegment, stack)},
      {"segment.outer", offsetof(LinkedSegment, outer)},
      {"goroutine.packed", offsetof(Goroutine, packed.record_)},
      {"packed_bit", Goroutine::kPacked},
      {"cold_data.name", offsetof(GoroutineColdData, name)},
      {"abandoned", kAbandoned},
      {"status_names", BuildNameTable<Status>()},
      {"reason_names", BuildNameTable<WaitReason>()},
      {"first_machine", reinterpret_cast<std::uintptr_t>(&scheduler.idle.started_)},
      {"machine.next", offsetof(Machine, next_started)},
      {"machine.running", offsetof(Machine, running)},
      {"machine.thread_id", offsetof(Machine, probe.id_)},
  });
  static_assert(entries.size() < weft_gdb_layout.size());
  std::ranges::copy(entries, weft_gdb_layout.begin());
}

}  // namespace weft::internal
