// Safepoints for a toy virtual machine. Each thread moves value from one register to another
// without locks or atomics, and a checker that stops the world always finds the same total.
#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <latch>
#include <print>
#include <stop_token>
#include <thread>
#include <vector>

#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/coordinator.h"

namespace {

constexpr int kThreadCount = 3;
constexpr long kInitialValue = 1000;

enum class Op : char { kDecrement, kIncrement, kSleep, kJumpBack };
constexpr std::array kProgram = {Op::kDecrement, Op::kIncrement, Op::kSleep, Op::kJumpBack};

struct VmThread : weft::Participant {
  VmThread() : Participant(weft::CurrentThread()) {}

  long source = kInitialValue;
  long destination = 0;
};

// Every loop contains a safepoint, so no thread needs to be interrupted.
constinit weft::Coordinator world(nullptr);

void Interpret(const std::stop_token& stop, std::latch& started) {
  VmThread self;
  world.Join(self);
  started.count_down();
  world.LeaveSafe(self);
  for (std::size_t pc = 0; pc != 0 || !stop.stop_requested();) {
    switch (kProgram[pc++]) {
      case Op::kDecrement:  // The total is wrong until kIncrement, but no safepoint intervenes.
        --self.source;
        break;
      case Op::kIncrement:
        ++self.destination;
        break;
      case Op::kSleep:  // A stop does not wait for a thread that blocks while safe.
        if (self.destination % 100'000 != 0) break;
        world.EnterSafe(self);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        world.LeaveSafe(self);
        break;
      case Op::kJumpBack:
        world.Poll(self);
        pc = 0;
        break;
    }
  }
  world.EnterSafe(self);
  world.Leave(self);
}

long ComputeTotal() {
  long total = 0;
  world.BeginTurn(nullptr);
  if (world.StopAll(nullptr, weft::MonotonicNow() + (30 * weft::kSecond)) == nullptr) {
    world.ForEach([&](weft::Participant& participant) {
      const auto& thread = static_cast<VmThread&>(participant);
      total += thread.source + thread.destination;
    });
    world.StartAll();
  }
  world.EndTurn();
  return total;
}

}  // namespace

int main() {
  std::latch started(kThreadCount);
  std::vector<std::jthread> threads(kThreadCount);
  for (std::jthread& thread : threads) thread = std::jthread(Interpret, std::ref(started));
  started.wait();
  for (int check = 1; check <= 10; ++check) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const long total = ComputeTotal();
    std::println("check {}: the total is {}", check, total);
    if (total != kThreadCount * kInitialValue) return 1;
  }
}
