// The scheduler alone, as a work-stealing pool for tasks that spawn more tasks and wait for them.

#include <atomic>
#include <print>

#include "weft/scheduler/go.h"
#include "weft/scheduler/parker.h"
#include "weft/scheduler/runtime.h"

namespace {

// A synchronization primitive built on Parker: one goroutine or thread waits for a number of
// events. Unlike with std::latch, a goroutine that waits occupies no thread.
class CountdownLatch {
 public:
  explicit CountdownLatch(int count) : remaining_count_(count) {}

  // Only the last call accesses `parker_`, so the latch may be destroyed as soon as Wait returns.
  void CountDown() {
    if (--remaining_count_ == 0) parker_.Unpark();
  }

  void Wait() { parker_.Park(); }

 private:
  std::atomic<int> remaining_count_;
  weft::Parker parker_;
};

bool IsPrime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

// Returns the number of primes in [first, last).
int CountPrimes(int first, int last) {
  if (last - first <= 1000) {
    int prime_count = 0;
    for (int number = first; number < last; ++number) prime_count += IsPrime(number) ? 1 : 0;
    return prime_count;
  }
  const int middle = first + ((last - first) / 2);
  std::atomic<int> prime_count = 0;
  CountdownLatch latch(2);
  const auto start_task = [&](int task_first, int task_last) {
    weft::Go([&prime_count, &latch, task_first, task_last] {
      prime_count += CountPrimes(task_first, task_last);
      latch.CountDown();
    });
  };
  start_task(first, middle);
  start_task(middle, last);
  latch.Wait();
  return prime_count;
}

}  // namespace

int main() {
  constexpr int kLimit = 100'000;
  const weft::Runtime runtime;
  const int prime_count = CountPrimes(2, kLimit);  // The main thread waits as goroutines do.
  std::println("{} primes below {}", prime_count, kLimit);
  return prime_count == 9592 ? 0 : 1;
}
