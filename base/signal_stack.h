#ifndef WEFT_BASE_SIGNAL_STACK_H_
#define WEFT_BASE_SIGNAL_STACK_H_

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace weft::internal {

// Installs a guarded sigaltstack on the calling thread for the lifetime of this object, unless the
// thread already has one that is large enough. Destroy it on the same thread, outside any handler.
class SignalStack {
 public:
  // This is enough for a symbolized dump that is nested in a handler in which the thread sleeps.
  // Only the pages that a handler touches use memory.
  static constexpr std::size_t kSize = 256 << 10;

  SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack();

 private:
  std::byte* mapping_ = nullptr;  // Null if the thread kept its existing stack.
  stack_t previous_{};
};

inline bool IsOnStack(const stack_t& stack, std::uintptr_t address) {
  return address - reinterpret_cast<std::uintptr_t>(stack.ss_sp) < stack.ss_size;
}

}  // namespace weft::internal

#endif  // WEFT_BASE_SIGNAL_STACK_H_
