// The C++ equivalents of the channel and context workloads in go/channels.go.

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using std::int64_t;  // The equivalent of Go's int.

void StartIncrementer(RecvChan<int64_t> ping, SendChan<int64_t> pong) {
  Go([ping = std::move(ping), pong = std::move(pong)] {
    for (const int64_t value : ping) pong.Send(value + 1);
  });
}

double RunPingPong(int64_t n) {
  const Chan<int64_t> ping;
  const Chan<int64_t> pong;
  StartIncrementer(ping, pong);
  int64_t value = 0;
  const Time start = Now();
  for (int64_t i = 0; i < n; ++i) {
    ping.Send(value);
    value = *pong.Recv();
  }
  ping.Close();
  CheckResult(value, n);
  return GetNanosPerOperation(start, n);
}

[[gnu::noinline]] void CallAtDepth(int depth, absl::FunctionRef<void()> body) {
  depth == 0 ? body() : CallAtDepth(depth - 1, body);
  asm volatile("");  // Prevents a tail call.
}

// The same, with both goroutines 20 calls deep.
double RunDeepPingPong(int64_t n) {
  constexpr int kDepth = 20;
  const Chan<int64_t> ping;
  const Chan<int64_t> pong;
  Go([ping, pong] {
    CallAtDepth(kDepth, [&] {
      for (const int64_t value : ping) pong.Send(value + 1);
    });
  });
  int64_t value = 0;
  const Time start = Now();
  CallAtDepth(kDepth, [&] {
    for (int64_t i = 0; i < n; ++i) {
      ping.Send(value);
      value = *pong.Recv();
    }
  });
  ping.Close();
  CheckResult(value, n);
  return GetNanosPerOperation(start, n);
}

double RunRing(int64_t n) {
  constexpr int kGoroutineCount = 503;
  const std::vector<Chan<int64_t>> channels(kGoroutineCount);
  const Chan<int64_t> last_receiver;
  for (int i = 0; i < kGoroutineCount; ++i) {
    Go([i, last_receiver, in = channels[i], out = channels[(i + 1) % kGoroutineCount]] {
      for (const int64_t remaining_hops : in) {
        if (remaining_hops == 0) {
          last_receiver.Send(i);
        } else {
          out.Send(remaining_hops - 1);
        }
      }
    });
  }
  const Time start = Now();
  channels[0].Send(n);
  CheckResult(*last_receiver.Recv(), n % kGoroutineCount);
  const double result = GetNanosPerOperation(start, n);
  for (const Chan<int64_t>& channel : channels) channel.Close();
  return result;
}

[[gnu::noinline]] std::uint64_t IterateXorshift(std::uint64_t x) {
  for (int i = 0; i < 25'000; ++i) {
    x ^= x << 13;
    x ^= x >> 7;
    x ^= x << 17;
  }
  return x;
}

double RunPipeline(int64_t n) {
  const Chan<std::uint64_t> items;
  const Time start = Now();
  Go([items, n] {
    for (int64_t i = 0; i < n; ++i) items.Send(IterateXorshift(i + 1));
    items.Close();
  });
  int64_t count = 0;
  for (const std::uint64_t value : items) {
    if (IterateXorshift(value) != 0) ++count;
  }
  CheckResult(count, n);
  return GetNanosPerOperation(start, n);
}

double RunMpmc(int64_t n) {
  const Chan<int64_t> messages(128);
  const Chan<int64_t> sums(4);
  WaitGroup producers;
  const Time start = Now();
  for (int index = 0; index < 4; ++index) {
    producers.Go([messages, n] {
      for (int64_t i = 0; i < n / 4; ++i) messages.Send(1);
    });
    Go([messages, sums] {
      int64_t sum = 0;
      for (const int64_t value : messages) sum += value;
      sums.Send(sum);
    });
  }
  producers.Wait();
  messages.Close();
  CheckResult(*sums.Recv() + *sums.Recv() + *sums.Recv() + *sums.Recv(), n / 4 * 4);
  return GetNanosPerOperation(start, n);
}

double RunSelectFanIn(int64_t n) {
  std::array<RecvChan<int64_t>, 4> in;
  const Time start = Now();
  for (RecvChan<int64_t>& input : in) {
    const Chan<int64_t> chan(16);
    input = chan;
    Go([chan, n] {
      for (int64_t i = 0; i < n / 4; ++i) chan.Send(1);
    });
  }
  int64_t sum = 0;
  const auto add = [&sum](std::optional<int64_t> value) { sum += *value; };
  for (int64_t i = 0; i < n / 4 * 4; ++i) {
    Select(OnRecv(in[0], add), OnRecv(in[1], add), OnRecv(in[2], add), OnRecv(in[3], add));
  }
  CheckResult(sum, n / 4 * 4);
  return GetNanosPerOperation(start, n);
}

double RunSieve(int64_t n) {
  int64_t limit = 1;
  for (int64_t prime_count = 0; prime_count < n;) {
    ++limit;
    bool is_prime = true;
    for (int64_t divisor = 2; divisor * divisor <= limit && is_prime; ++divisor) {
      is_prime = limit % divisor != 0;
    }
    if (is_prime) ++prime_count;
  }
  const Chan<int64_t> source;
  const Time start = Now();
  Go([source, limit] {
    for (int64_t i = 2; i <= limit; ++i) source.Send(i);
    source.Close();
  });
  Chan<int64_t> tail = source;
  int64_t prime = 0;
  for (int64_t i = 0; i < n; ++i) {
    prime = *tail.Recv();
    const Chan<int64_t> out;
    Go([in = tail, out, prime] {
      for (const int64_t value : in) {
        if (value % prime != 0) out.Send(value);
      }
      out.Close();
    });
    tail = out;
  }
  CheckResult(prime, limit);
  return GetNanosPerOperation(start, n);
}

double RunTimeout(int64_t n) {
  const Chan<int64_t> ping;
  const Chan<int64_t> pong;
  StartIncrementer(ping, pong);
  int64_t value = 0;
  const Time start = Now();
  for (int64_t i = 0; i < n; ++i) {
    ping.Send(value);
    Select(OnRecv(pong, [&value](std::optional<int64_t> reply) { value = *reply; }),
           OnTimeout(1s, [] {}));
  }
  ping.Close();
  CheckResult(value, n);
  return GetNanosPerOperation(start, n);
}

double RunContextDeadline(int64_t n) {
  const CancelScope root(Context::Background());
  const Context parent = root.context();
  WaitGroup group;
  const Time start = Now();
  for (int index = 0; index < 100; ++index) {
    group.Go([&parent, n] {
      for (int64_t i = 0; i < n / 100; ++i) {
        const CancelScope scope(parent, 1min);
        scope.Cancel();
        scope.context().Wait();
      }
    });
  }
  group.Wait();
  return GetNanosPerOperation(start, n);
}

const Registration kChannelWorkloads({
    {"pingpong", "ns", 2'000'000, RunPingPong},
    {"pingpong_deep", "ns", 2'000'000, RunDeepPingPong},
    {"ring", "ns", 4'000'000, RunRing},
    {"pipeline", "ns", 5'000, RunPipeline},
    {"mpmc", "ns", 8'000'000, RunMpmc},
    {"select", "ns", 2'000'000, RunSelectFanIn},
    {"sieve", "ns", 2'000, RunSieve},
    {"timeout", "ns", 1'000'000, RunTimeout},
    {"context", "ns", 1'000'000, RunContextDeadline},
});

}  // namespace
}  // namespace weft::bench
