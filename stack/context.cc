#include "weft/stack/context.h"

#include "weft/base/fatal.h"

namespace weft {

static_assert(offsetof(ExecutionContext, stack_pointer) == 0 &&
                  offsetof(ExecutionContext, resume_address) == 8 &&
                  offsetof(ExecutionContext, frame_pointer) == 16 &&
                  offsetof(ExecutionContext, floating_point) == 24 &&
                  offsetof(FloatingPointState, extra) == 4,
              "context_switch.S has these offsets");

// Defined in context_switch.S.
extern "C" void weft_install_floating_point_state(const FloatingPointState* state);
extern "C" bool weft_has_shadow_stack();

void FloatingPointState::InstallSlow() const { weft_install_floating_point_state(this); }

namespace {

// A switch does not change shadow stacks. context_switch.S is not marked as compatible with them,
// so the loader enables one only if it is forced to.
[[gnu::constructor(101)]] void CheckShadowStackIsOff() {
  if (!weft_has_shadow_stack()) return;
  internal::Fatal(
      "this process has a hardware shadow stack, which weft's context switch does not support; "
      "remove glibc.cpu.x86_shstk=on or glibc.cpu.aarch64_gcs from GLIBC_TUNABLES");
}

}  // namespace
}  // namespace weft
