// A minimal fiber library: round-robin fibers on one thread, with overflow reports.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <print>
#include <utility>

#include "weft/stack/allocator.h"
#include "weft/stack/cache.h"
#include "weft/stack/context.h"
#include "weft/stack/overflow.h"

namespace {

class Fibers {
 public:
  Fibers() {
    weft::InstallFaultHandler([](const void* address, const ucontext_t& context) {
      if (running != nullptr && weft::IsOverflow(running->stack, address, context)) {
        std::fputs("a fiber overflowed its stack\n", stderr);
        std::_Exit(2);
      }
    });
  }

  void Spawn(std::function<void()> body) {
    auto fiber = std::make_unique<Fiber>();
    fiber->body = std::move(body);
    fiber->stack = stacks_.Take();
    if (!fiber->stack) {
      std::perror("cannot allocate a fiber's stack");
      std::exit(1);
    }
    fiber->Prepare(fiber->stack, [](weft::ExecutionContext* self) {
      static_cast<Fiber*>(self)->body();
      static_cast<Fiber*>(self)->finished = true;
      weft::ExitContext(*running, running->caller);
    });
    ready_.push_back(std::move(fiber));
  }

  static void Yield() { weft::SwitchContext(*running, running->caller); }

  // Returns when every fiber has finished.
  void Run() {
    while (!ready_.empty()) {
      std::unique_ptr<Fiber> fiber = std::move(ready_.front());
      ready_.pop_front();
      allocator_->Arm(fiber->stack);
      running = fiber.get();
      weft::SwitchContext(fiber->caller, *fiber);
      running = nullptr;
      allocator_->Disarm(fiber->stack);
      if (fiber->finished) {
        stacks_.Put(fiber->stack);
      } else {
        ready_.push_back(std::move(fiber));
      }
    }
  }

 private:
  struct Fiber : weft::ExecutionContext {
    std::function<void()> body;
    weft::Stack stack;
    weft::ExecutionContext caller;
    bool finished = false;
  };

  static inline thread_local Fiber* running = nullptr;

  weft::SignalStack signal_stack_;
  std::unique_ptr<weft::StackAllocator> allocator_ = weft::MakeStackAllocator();
  weft::StackCache stacks_{*allocator_, 64 << 10};
  std::deque<std::unique_ptr<Fiber>> ready_;
};

}  // namespace

int main() {
  Fibers fibers;
  for (const char* name : {"ping", "pong"}) {
    fibers.Spawn([name] {
      for (int iteration = 1; iteration <= 2; ++iteration) {
        std::println("{} {}", name, iteration);
        Fibers::Yield();
      }
    });
  }
  fibers.Run();
}
