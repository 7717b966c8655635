// Portable access to the registers of the code that a signal interrupted.
#ifndef WEFT_BASE_SIGNAL_CONTEXT_H_
#define WEFT_BASE_SIGNAL_CONTEXT_H_

#include <ucontext.h>

#include <cstdint>
#include <span>
#include <type_traits>

#include "weft/base/platform.h"

namespace weft {

class SignalContext {
 public:
  // `context` must outlive this view of it.
  explicit SignalContext(const ucontext_t& context) : machine_(context.uc_mcontext) {}

#ifdef __x86_64__
  using Register = greg_t;
  std::uintptr_t pc() const { return machine_.gregs[REG_RIP]; }
  std::uintptr_t sp() const { return machine_.gregs[REG_RSP]; }
  std::uintptr_t fp() const { return machine_.gregs[REG_RBP]; }
  // The indexes are REG_R8 to REG_RSP.
  std::span<const Register> general_registers() const { return {machine_.gregs, REG_RSP + 1}; }
#else
  using Register = std::remove_extent_t<decltype(mcontext_t::regs)>;
  std::uintptr_t pc() const { return machine_.pc; }
  std::uintptr_t sp() const { return machine_.sp; }
  std::uintptr_t fp() const { return machine_.regs[29]; }
  // The registers are x0 to x30.
  std::span<const Register> general_registers() const { return machine_.regs; }
#endif

 private:
  const mcontext_t& machine_;
};

}  // namespace weft

#endif  // WEFT_BASE_SIGNAL_CONTEXT_H_
