#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "weft/bench/calls/calls.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using Kibibyte = std::array<char, 1024>;

template <class T>
void EchoValues(const Chan<T>& requests, const Chan<T>& replies) {
  for (T& value : requests) replies.Send(std::move(value));
}

template <class T>
void RunRoundTrips(benchmark::State& state, const Chan<T>& requests, const Chan<T>& replies) {
  T value{};
  for (auto _ : state) {
    requests.Send(std::move(value));
    value = *replies.Recv();
  }
  requests.Close();
}

template <class T>
void PingPong(benchmark::State& state) {
  const Chan<T> requests;
  const Chan<T> replies;
  Go([=] { EchoValues(requests, replies); });
  RunRoundTrips(state, requests, replies);
}

void PingPongWithContext(benchmark::State& state) {
  const CancelScope scope(Context::Background());
  const Context context = scope.context();
  const Chan<int> requests;
  const Chan<int> replies;
  Go([=] { EchoValues(requests, replies); });
  for (auto _ : state) {
    requests.Send(context, 1).IgnoreError();
    benchmark::DoNotOptimize(replies.Recv(context));
  }
  requests.Close();
}

template <class T>
void Stream(benchmark::State& state) {
  const Chan<T> chan(128);
  const Chan<bool> drained;
  Go([=] {
    for (T& value : chan) benchmark::DoNotOptimize(value);
    drained.Send(true);
  });
  for (auto _ : state) chan.Send(T{});
  chan.Close();
  drained.Recv();
}

// One case is ready when Select is called. With `kParks`, none is ready until the caller has
// parked.
template <int kCases, bool kParks>
void SelectAmongCases(benchmark::State& state) {
  std::vector<Chan<int>> chans;
  CaseList<> cases;
  for (int i = 0; i < kCases; ++i) cases.Add(OnRecv(chans.emplace_back(1), [] {}));
  const Chan<std::size_t> requests(1);
  Go([=] {
    for (const std::size_t index : requests) chans[index].Send(1);
  });
  std::size_t next = 0;
  for (auto _ : state) {
    kParks ? requests.Send(next) : chans[next].Send(1);
    Select(cases);
    if (++next == chans.size()) next = 0;
  }
  requests.Close();
}

void SelectDefault(benchmark::State& state) {
  const CancelScope scope(Context::Background());
  const Context context = scope.context();
  const Chan<int> idle;
  for (auto _ : state) Select(OnRecv(idle, [] {}), OnDone(context, [] {}), Otherwise([] {}));
}

void PingPongBetweenThreads(benchmark::State& state) {
  const Chan<int> requests;
  const Chan<int> replies;
  const std::jthread echo([=] { EchoValues(requests, replies); });
  RunRoundTrips(state, requests, replies);
}

void PingPongFromThread(benchmark::State& state) {
  const Runtime runtime({.procs = 1});
  const Chan<int> requests;
  const Chan<int> replies;
  Go([=] { EchoValues(requests, replies); });
  RunRoundTrips(state, requests, replies);
}

constexpr int kTimerCount = 1'000'000;

// Returns delays that are distributed over an hour, in pseudorandom order.
Duration GetTimerDelay(std::int64_t index) { return 1h + (index * 7919 % 3600 * 1s); }

void StartAndStopTimers(benchmark::State& state) {
  while (state.KeepRunningBatch(kTimerCount)) {
    std::vector<Timer> timers;
    timers.reserve(kTimerCount);
    for (int i = 0; i < kTimerCount; ++i) timers.emplace_back(GetTimerDelay(i));
  }
}

void StartAndStopAfterFuncs(benchmark::State& state) {
  while (state.KeepRunningBatch(kTimerCount)) {
    std::vector<FuncTimer> timers;
    timers.reserve(kTimerCount);
    for (int i = 0; i < kTimerCount; ++i) timers.push_back(AfterFunc(GetTimerDelay(i), [] {}));
    for (const FuncTimer& timer : timers) timer.Stop();
  }
}

void ResetTimer(benchmark::State& state) {
  Timer timer(1h);
  for (auto _ : state) timer.Reset(1h);
}

[[maybe_unused]] const bool kChannelCallsRegistered = RegisterBenchmarks({
    {"PingPong", PingPong<int>, {1, 2, 8}},
    {"PingPongString", PingPong<std::string>},
    {"PingPong1KiB", PingPong<Kibibyte>},
    {"PingPongWithContext", PingPongWithContext},
    {"PingPongBetweenThreads", PingPongBetweenThreads, {0}},
    {"PingPongFromAThread", PingPongFromThread, {0}},
    {"Stream", Stream<int>, {1, 2, 8}},
    {"StreamString", Stream<std::string>},
    {"Stream1KiB", Stream<Kibibyte>},
    {"SelectOf2", SelectAmongCases<2, false>, {1}},
    {"SelectOf10", SelectAmongCases<10, false>, {1}},
    {"SelectOf100", SelectAmongCases<100, false>, {1}},
    {"SelectOf1000", SelectAmongCases<1000, false>, {1}},
    {"SelectWaitingOf2", SelectAmongCases<2, true>, {1}},
    {"SelectWaitingOf10", SelectAmongCases<10, true>, {1}},
    {"SelectWaitingOf100", SelectAmongCases<100, true>, {1}},
    {"SelectWaitingOf1000", SelectAmongCases<1000, true>, {1}},
    {"SelectDefault", SelectDefault, {1}},
    {"AMillionTimers", StartAndStopTimers, {1}},
    {"AMillionAfterFuncs", StartAndStopAfterFuncs, {1}},
    {"ResetATimer", ResetTimer, {1}},
});

}  // namespace
}  // namespace weft::bench
