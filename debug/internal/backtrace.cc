// The stack of a parked goroutine is walked by its frame pointers, at a few nanoseconds a frame. An
// interrupted goroutine may be in a library or a leaf function that has no frame pointer, so its
// stack is walked with the unwind tables.

#include "weft/debug/internal/backtrace.h"

#include <sys/auxv.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "absl/base/attributes.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_context.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/syscall/thread_owned_state.h"

// Before glibc 2.35, and in a static program, the unwinder takes a lock that a stopped thread may
// hold. aarch64 does not need the unwinder, because every library there has frame pointers.
#if defined(__x86_64__) && __GLIBC_PREREQ(2, 35)
#define WEFT_UNWINDS_OTHER_THREADS

// Calls `function(argument)` from a frame whose call frame information describes a signal frame
// with `registers`. An unwind inside the call therefore continues on the interrupted thread's
// stack.
extern "C" void weft_call_as_interrupted(void* argument, void (*function)(void*),
                                         const greg_t* registers);
asm(R"(
  .pushsection .text
  .globl weft_call_as_interrupted
  .hidden weft_call_as_interrupted
  .type weft_call_as_interrupted, @function
weft_call_as_interrupted:
  .cfi_startproc
  .cfi_signal_frame
  pushq %rbx
  .cfi_adjust_cfa_offset 8
  .cfi_offset rbx, -16
  movq %rdx, %rbx
  .cfi_remember_state
  .cfi_def_cfa rbx, 0
  .cfi_offset r10, 16
  .cfi_offset r11, 24
  .cfi_offset r12, 32
  .cfi_offset r13, 40
  .cfi_offset r14, 48
  .cfi_offset r15, 56
  .cfi_offset rdi, 64
  .cfi_offset rsi, 72
  .cfi_offset rbp, 80
  .cfi_offset rbx, 88
  .cfi_offset rdx, 96
  .cfi_offset rax, 104
  .cfi_offset rcx, 112
  .cfi_offset rsp, 120
  .cfi_offset rip, 128
  .cfi_offset r8, 0
  .cfi_offset r9, 8
  callq *%rsi
  .cfi_restore_state
  popq %rbx
  .cfi_adjust_cfa_offset -8
  .cfi_restore rbx
  ret
  .cfi_endproc
  .size weft_call_as_interrupted, . - weft_call_as_interrupted
  .popsection
)");
static_assert(REG_R8 == 0 && REG_RBP == 10 && REG_RSP == 15 && REG_RIP == 16);
#endif

namespace weft::internal {
namespace {

struct FrameRecord {
  const void* caller_frame;
  std::uintptr_t return_address;
};

// Returns null unless `frame` is an aligned address on one of the stacks of `goroutine`.
const FrameRecord* FindFrameRecord(const Goroutine& goroutine, const void* frame) {
  if (reinterpret_cast<std::uintptr_t>(frame) % alignof(FrameRecord) != 0) return nullptr;
  return reinterpret_cast<const FrameRecord*>(FindOnStack(goroutine, frame, sizeof(FrameRecord)));
}

// Searches the frames of the caller, which is `self`. Returns null if none matches.
[[gnu::noinline]] const void* FindFrameThatReturnsTo(const Goroutine& self,
                                                     std::uintptr_t return_address) {
  const void* frame = __builtin_frame_address(0);
  while (const FrameRecord* record = FindFrameRecord(self, frame)) {
    if (record->return_address == return_address) return frame;
    frame = record->caller_frame;
  }
  return nullptr;
}

// SymbolizedFrame subtracts 1 from a return address to get an address inside the call instruction.
// Adding 1 to an exact `pc` cancels that.
std::uintptr_t ToReturnAddress(std::uintptr_t pc) { return pc + 1; }

bool IsContextStart(std::uintptr_t return_address) {
  constexpr std::uintptr_t kContextStartSize = 32;
  return return_address - reinterpret_cast<std::uintptr_t>(&weft_context_start) < kContextStartSize;
}

// Its DWARF number.
#ifdef __x86_64__
constexpr int kFramePointerRegister = 6;
#else
constexpr int kFramePointerRegister = 29;
#endif

// These functions overwrite their saved registers with those of a catch block before they jump to
// it. An unwind through one that a signal has interrupted could therefore crash.
bool IsThrowingFunction(std::uintptr_t function) {
  const auto is = [&](auto* other) { return function == reinterpret_cast<std::uintptr_t>(other); };
  return is(&_Unwind_RaiseException) || is(&_Unwind_Resume) || is(&_Unwind_Resume_or_Rethrow) ||
         is(&_Unwind_ForcedUnwind);
}

}  // namespace

Backtrace Backtrace::CaptureCaller(const void* return_address) {
  Backtrace trace;
  const auto first_address = reinterpret_cast<std::uintptr_t>(return_address);
  // The unwinder would wait for the lock that SampleInterrupted describes.
  if (const Goroutine* self = CurrentGoroutine(); self != nullptr && loader_iteration_count != 0) {
    trace.FollowFramePointers(*self, FindFrameThatReturnsTo(*self, first_address));
  }
  if (trace.frame_count_ == 0) trace.UnwindFrom(first_address);
  trace.FinalizeFrames();
  return trace;
}

Backtrace Backtrace::CaptureParked(const Goroutine& goroutine) {
  Backtrace trace;
  trace.AddFrame(
      ToReturnAddress(reinterpret_cast<std::uintptr_t>(goroutine.context.resume_address)));
  trace.FollowFramePointers(goroutine, goroutine.context.frame_pointer);
  trace.FinalizeFrames();
  return trace;
}

Backtrace Backtrace::CaptureStopped(const Goroutine& goroutine, const StopPoint& point) {
  Backtrace trace;
  if (point.signal_context == nullptr) {
    trace.FollowFramePointers(goroutine, point.frame_pointer);
  } else {
    // A stopped thread may hold the lock that SampleInterrupted describes.
    trace.WalkInterrupted(&goroutine, *point.signal_context,
                          /*may_unwind=*/loader_iteration_count == 0);
  }
  trace.FinalizeFrames();
  return trace;
}

[[gnu::noinline]] Backtrace Backtrace::SampleCaller(const Goroutine* self) {
  Backtrace trace;
  trace.max_elided_count_ = kMaxSampleElidedCount;
  if (self != nullptr) trace.FollowFramePointers(*self, __builtin_frame_address(0));
  trace.FinalizeFrames();
  return trace;
}

Backtrace Backtrace::SampleInterrupted(const Goroutine* self, const ucontext_t& context) {
  Backtrace trace;
  trace.max_elided_count_ = kMaxSampleElidedCount;
  // A libgcc that was built for an older glibc locks the list of shared objects. The interrupted
  // code may be taking that lock, which its wrapper counts, and the runtime must not wait for it.
  // ThreadSanitizer defers the handler, so the frames of `context` may be gone.
  const ThreadState& thread = CurrentThread();
  const bool may_unwind = !kThreadSanitizer && thread.lock_count == 0 &&
                          !thread.in_runtime.load(std::memory_order_relaxed);
  trace.WalkInterrupted(self, context, may_unwind);
  trace.FinalizeFrames();
  return trace;
}

void Backtrace::WalkInterrupted(const Goroutine* goroutine, const ucontext_t& context,
                                [[maybe_unused]] bool may_unwind) {
  const SignalContext registers(context);
  const std::uintptr_t first_address = ToReturnAddress(registers.pc());
  const void* frame = nullptr;
#ifdef WEFT_UNWINDS_OTHER_THREADS
  auto unwind = [&] { frame = UnwindFrom(first_address); };
  if (may_unwind && getauxval(AT_BASE) != 0) {  // The program is dynamically linked.
    weft_call_as_interrupted(
        &unwind, [](void* closure) { (*static_cast<decltype(unwind)*>(closure))(); },
        context.uc_mcontext.gregs);
  }
#endif
  if (frame_count_ == 0) {
    AddFrame(first_address);
    frame = reinterpret_cast<const void*>(registers.fp());
  }
  if (goroutine != nullptr) FollowFramePointers(*goroutine, frame);
}

bool Backtrace::AddFrame(std::uintptr_t return_address) {
  if (frame_count_ < frames_.size()) {
    frames_[frame_count_++] = return_address;
  } else {
    frames_[kInnerFrameCount + (elided_count_++ % kOuterFrameCount)] = return_address;
  }
  return !is_truncated();
}

ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS ABSL_ATTRIBUTE_NO_SANITIZE_THREAD void
Backtrace::FollowFramePointers(const Goroutine& goroutine, const void* frame) {
  while (const FrameRecord* record = FindFrameRecord(goroutine, frame)) {
    if (record->return_address == 0 || !AddFrame(record->return_address)) return;
    frame = record->caller_frame;
  }
}

const void* Backtrace::UnwindFrom(std::uintptr_t first_address) {
  const void* remaining_frame = nullptr;
  auto visit_frame = [&](_Unwind_Context* context) {
    int is_exact = 0;
    std::uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    if (address == 0) return _URC_END_OF_STACK;
    if (is_exact != 0) address = ToReturnAddress(address);
    if (frame_count_ == 0 && address != first_address) return _URC_NO_REASON;
    if (!AddFrame(address)) return _URC_END_OF_STACK;
    if (!IsThrowingFunction(_Unwind_GetRegionStart(context))) return _URC_NO_REASON;
    remaining_frame = reinterpret_cast<const void*>(_Unwind_GetGR(context, kFramePointerRegister));
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* closure) {
        return (*static_cast<decltype(visit_frame)*>(closure))(context);
      },
      &visit_frame);
  return remaining_frame;
}

void Backtrace::FinalizeFrames() {
  const auto outer_frames = std::span(frames_).subspan(kInnerFrameCount);
  std::ranges::rotate(outer_frames, outer_frames.begin() + (elided_count_ % kOuterFrameCount));
  if (is_truncated()) frame_count_ = kInnerFrameCount;
  // The two outermost frames are the runtime's, and are the same in every goroutine.
  if (frame_count_ > 2 && IsContextStart(frames_[frame_count_ - 1])) frame_count_ -= 2;
}

}  // namespace weft::internal
