// One goroutine for each processor receives numbers from one channel and sends their squares on
// another.

#include <print>

#include "weft/weft.h"

int main() {
  weft::Main([] {
    const weft::Chan<int> numbers;
    const weft::Chan<int> squares;
    weft::Go([=] {
      for (int n = 1; n <= 100; ++n) numbers.Send(n);
      numbers.Close();
    });
    weft::Go([=] {
      weft::WaitGroup workers;
      for (int i = 0; i < weft::Procs(); ++i) {
        workers.Go([=] {
          for (const int n : numbers) squares.Send(n * n);
        });
      }
      workers.Wait();
      squares.Close();
    });

    int sum = 0;
    for (const int square : squares) sum += square;
    std::println("Hello from {} workers: the first 100 squares add up to {}", weft::Procs(), sum);
  });
}
