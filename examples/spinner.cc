// A goroutine spins forever on the only processor. The runtime preempts it when the main
// goroutine's sleep ends.

#include <atomic>
#include <chrono>
#include <print>

#include "weft/weft.h"

int main() {
  using namespace std::chrono_literals;
  weft::Main({.procs = 1}, [] {
    weft::Go([] {
      // A compiler may remove a loop that has no side effect. The fence emits no instruction.
      for (;;) std::atomic_signal_fence(std::memory_order_seq_cst);
    });
    const weft::Time start = weft::Now();
    weft::Sleep(1ms);
    const std::chrono::duration<double, std::milli> elapsed = weft::Now() - start;
    std::println("woke after {:.1f} ms, while the other goroutine is still spinning",
                 elapsed.count());
  });
}
