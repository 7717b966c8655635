#include "weft/stack/segment.h"

#include <cstddef>

#include "absl/base/config.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

extern "C" void weft_call_on_segment(void* argument, void (*function)(void*), std::byte* top,
                                     std::byte** caller_stack_pointer);

// The unwind information describes this frame by its frame pointer, so unwinding does not depend on
// the stack pointer.
asm(R"(
  .pushsection .text
  .globl weft_call_on_segment
  .hidden weft_call_on_segment
  .type weft_call_on_segment, %function
  .p2align 4
weft_call_on_segment:
  .cfi_startproc
)"
#ifdef __x86_64__
    R"(
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register rbp
  movq %rsp, (%rcx)
  movq %rdx, %rsp
  callq *%rsi
  leave
  .cfi_def_cfa rsp, 8
  .cfi_restore rbp
  ret
)"
#else
    R"(
  hint #34  // bti c
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  str x29, [x3]
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], #16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
)"
#endif
    R"(
  .cfi_endproc
  .size weft_call_on_segment, . - weft_call_on_segment
  .popsection
)");

namespace weft::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
namespace {

// Notifies AddressSanitizer of both stack switches, whether the call returns or throws.
class AnnotatedCall {
 public:
  AnnotatedCall(const Stack& stack, void (*function)(void*), void* argument)
      : function_(function), argument_(argument) {
    __sanitizer_start_switch_fiber(&fake_stack_, stack.bottom(), stack.size);
  }
  AnnotatedCall(const AnnotatedCall&) = delete;
  AnnotatedCall& operator=(const AnnotatedCall&) = delete;
  [[gnu::no_sanitize_address]] ~AnnotatedCall() {
    __sanitizer_finish_switch_fiber(fake_stack_, nullptr, nullptr);
    // The throw unpoisoned only the frames on the segment.
    if (!returned_) __asan_handle_no_return();
  }

  // This function is not instrumented, because its frame outlives the segment's fake stack.
  [[gnu::no_sanitize_address]] static void Run(void* erased) {
    auto& self = *static_cast<AnnotatedCall*>(erased);
    __sanitizer_finish_switch_fiber(nullptr, &self.caller_bottom_, &self.caller_size_);
    struct SwitchBackOnExit {
      [[gnu::no_sanitize_address]] ~SwitchBackOnExit() {
        __sanitizer_start_switch_fiber(nullptr, call.caller_bottom_, call.caller_size_);
      }
      AnnotatedCall& call;
    } const cleanup{self};
    self.function_(self.argument_);
    self.returned_ = true;
  }

 private:
  void (*function_)(void*);
  void* argument_;
  void* fake_stack_ = nullptr;
  const void* caller_bottom_ = nullptr;
  std::size_t caller_size_ = 0;
  bool returned_ = false;
};

}  // namespace
#endif

void CallOnSegment(StackSegment& segment, void (*function)(void*), void* argument) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  AnnotatedCall call(segment.stack, function, argument);
  function = &AnnotatedCall::Run;
  argument = &call;
#endif
  weft_call_on_segment(argument, function, segment.stack.top, &segment.caller_stack_pointer);
}

}  // namespace weft::internal
