#include "weft/stack/overflow.h"

#include <atomic>
#include <csignal>
#include <cstdint>

#include "weft/base/errno_saver.h"
#include "weft/base/signal_chain.h"
#include "weft/base/signal_context.h"
#include "weft/base/signal_stack.h"

namespace weft {
namespace {

constinit std::atomic<void (*)(const void*, const ucontext_t&)> fault_callback{nullptr};

void HandleFault(int signal, siginfo_t* info, void* context) {
  // A signal that was sent, for example with kill(2), has no positive `si_code`.
  if (info->si_code > 0) {
    const internal::ErrnoSaver errno_saver;
    fault_callback.load()(info->si_addr, *static_cast<const ucontext_t*>(context));
  }
  internal::ForwardSignal(signal, info, context);
}

}  // namespace

void InstallFaultHandler(void (*on_fault)(const void* address, const ucontext_t& context)) {
  fault_callback.store(on_fault);
  internal::ClaimSignal(SIGSEGV, &HandleFault);
  internal::ClaimSignal(SIGBUS, &HandleFault);
}

bool IsOverflow(const Stack& stack, const void* address, const ucontext_t& context) {
  if (!stack) return false;
  const auto bottom = reinterpret_cast<std::uintptr_t>(stack.bottom());
  const auto fault_address = reinterpret_cast<std::uintptr_t>(address);
  const std::uintptr_t stack_pointer = SignalContext(context).sp();
  // A frame that has skipped the guard extends down to the stack pointer.
  const bool skipped_guard =
      stack_pointer < bottom && !internal::IsOnStack(context.uc_stack, stack_pointer);
  return fault_address < bottom &&
         fault_address + kStackGuardSize >= (skipped_guard ? stack_pointer : bottom);
}

}  // namespace weft
