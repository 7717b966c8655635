#include "weft/scheduler/internal/stacks/fault_report.h"

#include <ucontext.h>

#include <cstdint>

#include "weft/base/fatal.h"
#include "weft/base/signal_context.h"
#include "weft/scheduler/internal/stacks/thread_segment.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/overflow.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

// It does not test kPacked, because the owner may have woken since the fault. Only packing makes
// these pages inaccessible.
void ReportPackedStackAccess(const Goroutine* self, const void* address) {
  const Scheduler* scheduler = FindScheduler();
  if (scheduler == nullptr) return;
  scheduler->goroutines.ForEach([&](const Goroutine& owner) {
    if (!owner.private_stack || !owner.stack.Contains(address)) return;
    Fatal(
        "%s touched %p, on the stack of %s, which was waiting and had promised private_stack; "
        "share nothing that lives on that stack, or drop the option",
        self == nullptr ? "a plain thread" : DescribeGoroutine(*self).data(), address,
        DescribeGoroutine(owner).data());
  });
}

bool IsStackPointerInStackOrGuard(const Stack& stack, const ucontext_t& context) {
  const auto top = reinterpret_cast<std::uintptr_t>(stack.top);
  return top - SignalContext(context).sp() <= stack.size + kStackGuardSize;
}

void ReportOverflow(const Goroutine* self, const void* address, const ucontext_t& context) {
  const LinkedSegment* segment = self == nullptr ? thread_segment : GetInnermostSegment(*self);
  const Stack original = self == nullptr ? Stack{} : self->stack;
  // A segment is linked shortly before the code runs on it, and until shortly after.
  if (segment != nullptr &&
      IsStackPointerInStackOrGuard(segment->outer == nullptr ? original : segment->outer->stack,
                                   context) &&
      !IsStackPointerInStackOrGuard(segment->stack, context)) {
    segment = segment->outer;
  }
  if (!IsOverflow(segment == nullptr ? original : segment->stack, address, context)) return;
  if (segment != nullptr) {
    Fatal("stack overflow: %s has used its segment of %zu KiB; ask WithStack for more",
          self == nullptr ? "a plain thread" : DescribeGoroutine(*self).data(),
          segment->limit >> 10);
  }
  if (self == nullptr) return;
  Fatal(
      "stack overflow: %s has used its limit of %zu KiB; raise GoOptions::stack_limit for it, or "
      "Options::stack_limit for all",
      DescribeGoroutine(*self).data(), GetScheduler().GetStackLimit(*self) >> 10);
}

void OnFault(const void* address, const ucontext_t& context) {
  const Goroutine* self = CurrentGoroutine();
  ReportOverflow(self, address, context);
  ReportPackedStackAccess(self, address);
}

}  // namespace

void InstallStackFaultReports() { InstallFaultHandler(&OnFault); }

}  // namespace weft::internal
