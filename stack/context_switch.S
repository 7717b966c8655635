// The functions that context_switch.h, context.h and context.cc declare.
//
// This is an assembly file so that it has no GNU property note for shadow stacks (x86 SHSTK, Arm
// GCS), whatever the compiler flags. The linker then does not mark the program as supporting them.

// Offsets in ExecutionContext.
#define STACK_POINTER 0
#define RESUME_ADDRESS 8
#define FRAME_POINTER 16
#define FLOATING_POINT 24

.macro begin_function name
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
.endm

.macro end_function name
  .cfi_endproc
  .size \name, . - \name
.endm

  .text

#ifdef __x86_64__

// Stores the thread's FloatingPointState at `saved`, and installs the one at `next`. Loading either
// register is slow, so it is skipped if the value does not change.
.macro switch_floating_point saved, next
  stmxcsr \saved
  fnstcw 4+\saved
  movl \next, %eax
  cmpl \saved, %eax
  je 1f
  ldmxcsr \next
1:
  movzwl 4+\next, %eax
  cmpw 4+\saved, %ax
  je 2f
  fnclex  // Another context's status flag would trap if the new control word unmasks it.
  fldcw 4+\next
2:
.endm

// `from` is in r12 and `to` in r13. It resumes with a jump, which the CPU predicts from the branch
// history; a return would be predicted to go back to the caller.
begin_function weft_switch_registers
  switch_floating_point FLOATING_POINT(%r12), FLOATING_POINT(%r13)
  popq %rax
  // From here an unwinder would combine one context's stack with the other's frame.
  .cfi_undefined rip
  movq %rax, RESUME_ADDRESS(%r12)
  movq %rbp, FRAME_POINTER(%r12)
  movq %rsp, %rax
  movq STACK_POINTER(%r13), %rsp
  movq FRAME_POINTER(%r13), %rbp
  movq $0, STACK_POINTER(%r13)
  movq %rax, STACK_POINTER(%r12)  // Pairs with ExecutionContext::suspended.
  jmpq *RESUME_ADDRESS(%r13)
end_function weft_switch_registers

// The arguments are in r12, r13, r14, r15 and rdi.
begin_function weft_call_on_stack
  switch_floating_point FLOATING_POINT(%r12), 0(%rdi)
  popq %rax
  .cfi_undefined rip
  movq %rax, RESUME_ADDRESS(%r12)
  movq %rbp, FRAME_POINTER(%r12)
  movq %rsp, %rax
  movq %r13, %rsp
  movq %rax, STACK_POINTER(%r12)  // Pairs with ExecutionContext::suspended.
  movq %r15, %r12
  jmp .Lcall_function
end_function weft_call_on_stack

// The context is in r13 and its entry in the frame pointer. The undefined return address ends an
// unwind here, and the null frame pointer ends a walk.
begin_function weft_context_start
  .cfi_undefined rip
  movq %r13, %rdi
  movq %rbp, %rax
  xorl %ebp, %ebp
  callq *%rax
  ud2
  // The rest belongs to weft_call_on_stack. It is here so that every backtrace ends in one symbol.
.Lcall_function:
  xorl %ebp, %ebp
  callq *%r14
  movq %rax, %rdx
  switch_floating_point -8(%rsp), FLOATING_POINT(%rdx)
  movq STACK_POINTER(%rdx), %rsp
  movq FRAME_POINTER(%rdx), %rbp
  movq $0, STACK_POINTER(%rdx)
  pushq RESUME_ADDRESS(%rdx)
  ret
end_function weft_context_start

begin_function weft_install_floating_point_state
  switch_floating_point -8(%rsp), 0(%rdi)
  ret
end_function weft_install_floating_point_state

begin_function weft_has_shadow_stack
  xorl %eax, %eax
  rdsspq %rax  // It is a no-op without a shadow stack.
  testq %rax, %rax
  setne %al
  ret
end_function weft_has_shadow_stack

#else

// Leaves the thread's FloatingPointState in w2 and w3, and installs the one in w4 and w5. Writing
// either register is slow, so it is skipped if the value does not change.
.macro switch_floating_point
  mrs x2, fpcr
  mrs x3, fpsr
  cmp w2, w4
  b.eq 1f
  msr fpcr, x4
1:
  cmp w3, w5
  b.eq 2f
  msr fpsr, x5
2:
.endm

// `from` is in x20 and `to` in x21. It resumes with a return, because a call site is not a valid
// target for a branch under BTI.
begin_function weft_switch_registers
  hint #34  // bti c
  ldp w4, w5, [x21, #FLOATING_POINT]
  switch_floating_point
  stp w2, w3, [x20, #FLOATING_POINT]
  stp x30, x29, [x20, #RESUME_ADDRESS]
  // From here an unwinder would combine one context's stack with the other's frame.
  .cfi_undefined x30
  mov x2, sp
  ldr x3, [x21, #STACK_POINTER]
  ldp x30, x29, [x21, #RESUME_ADDRESS]
  mov sp, x3
  str xzr, [x21, #STACK_POINTER]
  stlr x2, [x20]  // Pairs with ExecutionContext::suspended.
  ret
end_function weft_switch_registers

// The arguments are in x20 to x24.
begin_function weft_call_on_stack
  hint #34  // bti c
  ldp w4, w5, [x24]
  switch_floating_point
  stp w2, w3, [x20, #FLOATING_POINT]
  stp x30, x29, [x20, #RESUME_ADDRESS]
  .cfi_undefined x30
  mov x2, sp
  mov sp, x21
  stlr x2, [x20]  // Pairs with ExecutionContext::suspended.
  mov x20, x23
  b .Lcall_function
end_function weft_call_on_stack

// The context is in x21 and its entry in the frame pointer. The undefined return address ends an
// unwind here, and the null frame pointer ends a walk.
begin_function weft_context_start
  .cfi_undefined x30
  mov x0, x21
  mov x1, x29
  mov x29, xzr
  blr x1
  brk #1
  // The rest belongs to weft_call_on_stack. It is here so that every backtrace ends in one symbol.
.Lcall_function:
  mov x29, xzr
  blr x22
  ldp w4, w5, [x0, #FLOATING_POINT]
  switch_floating_point
  ldr x3, [x0, #STACK_POINTER]
  ldp x30, x29, [x0, #RESUME_ADDRESS]
  mov sp, x3
  str xzr, [x0, #STACK_POINTER]
  ret
end_function weft_context_start

begin_function weft_install_floating_point_state
  hint #34  // bti c
  ldp w4, w5, [x0]
  switch_floating_point
  ret
end_function weft_install_floating_point_state

begin_function weft_has_shadow_stack
  hint #34  // bti c
  mov x16, #1
  hint #40  // chkfeat x16, which clears bit 0 if GCS is enabled
  eor w0, w16, #1
  ret
end_function weft_has_shadow_stack

// GNU_PROPERTY_AARCH64_FEATURE_1_AND, with BTI and PAC but not GCS.
  .section .note.gnu.property, "a", %note
  .p2align 3
  .long 4, 16, 5
  .asciz "GNU"
  .long 0xc0000000, 4, 3, 0

#endif

  .section .note.GNU-stack, "", %progbits
