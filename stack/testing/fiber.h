#ifndef WEFT_STACK_TESTING_FIBER_H_
#define WEFT_STACK_TESTING_FIBER_H_

#include <array>
#include <cstddef>
#include <functional>
#include <utility>

#include "weft/base/test_util.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"

namespace weft::stack_testing {

// A coroutine that runs `body` on a given stack.
class Fiber : private ExecutionContext {
 public:
  Fiber(const Stack& stack, std::function<void(Fiber&)> body) : body_(std::move(body)) {
    Prepare(stack, [](ExecutionContext* context) {
      auto& self = *static_cast<Fiber*>(context);
      self.body_(self);
      for (;;) self.Suspend();
    });
  }

  [[gnu::noinline]] void Resume() { SwitchContext(caller_, *this); }
  [[gnu::noinline]] void Suspend() { SwitchContext(*this, caller_); }
  std::byte* saved_stack_pointer() const { return stack_pointer.load(); }

 private:
  std::function<void(Fiber&)> body_;
  ExecutionContext caller_;
};

// Recurses until it has used at least `bytes` of stack.
[[gnu::noinline, gnu::no_sanitize_address]] inline void ConsumeStack(std::size_t bytes) {
  std::array<char, 512> frame;
  frame.front() = 1;
  if (bytes > sizeof(frame)) ConsumeStack(bytes - sizeof(frame));
  internal::DoNotOptimize(frame.data());
}

}  // namespace weft::stack_testing

#endif  // WEFT_STACK_TESTING_FIBER_H_
