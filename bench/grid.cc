// weft's program for bench/compare_grid. For each line of standard input, which is
// "TYPE SENDERS RECEIVERS CAPACITY DEPTH MESSAGES", it prints the nanoseconds for each message.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <map>
#include <memory>
#include <print>
#include <string>

#include "absl/functional/function_ref.h"
#include "gflags/gflags.h"
#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

DEFINE_int32(procs, 0, "number of Ps; 0 selects the default");

namespace weft::bench {
namespace {

struct BenchmarkCase {
  int sender_count = 0;
  int receiver_count = 0;
  int capacity = 0;
  int depth = 0;
  std::int64_t message_count = 0;
};

// Each type of message is created with a weight of 1, which the receivers add up.

struct IntegerMessage {
  static std::int64_t Create() { return 1; }
  static std::int64_t GetWeight(std::int64_t message) { return message; }
};

template <std::size_t kSize>
struct StructMessage {
  using Words = std::array<std::int64_t, kSize / sizeof(std::int64_t)>;
  static Words Create() { return {1}; }
  static std::int64_t GetWeight(const Words& message) { return message[0]; }
};

struct StringMessage {
  static std::string Create() { return "x"; }
  static std::int64_t GetWeight(const std::string& message) { return std::ssize(message); }
};

struct PointerMessage {
  static std::unique_ptr<std::int64_t> Create() { return std::make_unique<std::int64_t>(1); }
  static std::int64_t GetWeight(const std::unique_ptr<std::int64_t>& message) { return *message; }
};

[[gnu::noinline]] void CallAtDepth(int depth, absl::FunctionRef<void()> body) {
  depth == 0 ? body() : CallAtDepth(depth - 1, body);
  asm volatile("");  // Prevents a tail call.
}

template <class Message>
double MeasureCase(const BenchmarkCase& parameters) {
  const Chan<decltype(Message::Create())> chan(parameters.capacity);
  const std::int64_t count_per_sender = parameters.message_count / parameters.sender_count;
  const Chan<std::int64_t> weights(parameters.receiver_count);
  const Chan<bool> start;
  WaitGroup started;
  WaitGroup senders;
  WaitGroup receivers;
  const auto start_goroutines = [&](WaitGroup& group, int count, auto body) {
    started.Add(count);
    for (int i = 0; i < count; ++i) {
      group.Go([&, body] {
        started.Done();
        start.Recv();
        CallAtDepth(parameters.depth, body);
      });
    }
  };
  start_goroutines(senders, parameters.sender_count, [&] {
    for (std::int64_t i = 0; i < count_per_sender; ++i) chan.Send(Message::Create());
  });
  start_goroutines(receivers, parameters.receiver_count, [&] {
    std::int64_t weight = 0;
    for (const auto& message : chan) weight += Message::GetWeight(message);
    weights.Send(weight);
  });
  started.Wait();

  const Time start_time = Now();
  start.Close();
  senders.Wait();
  chan.Close();
  std::int64_t total_weight = 0;
  for (int i = 0; i < parameters.receiver_count; ++i) total_weight += weights.Recv().value();
  CheckResult(total_weight, count_per_sender * parameters.sender_count);
  return GetNanosPerOperation(start_time, total_weight);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;  // NOLINT(google-build-using-namespace)
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const std::map<std::string, double (*)(const BenchmarkCase&)> measurements = {
      {"integer", MeasureCase<IntegerMessage>},    {"16_bytes", MeasureCase<StructMessage<16>>},
      {"string", MeasureCase<StringMessage>},      {"pointer", MeasureCase<PointerMessage>},
      {"1_kib", MeasureCase<StructMessage<1024>>},
  };
  weft::Main({.procs = FLAGS_procs}, [&] {
    std::string type;
    for (BenchmarkCase parameters; std::cin >> type >> parameters.sender_count >>
                                   parameters.receiver_count >> parameters.capacity >>
                                   parameters.depth >> parameters.message_count;) {
      CHECK(measurements.contains(type)) << "unknown message type \"" << type << '"';
      std::println("{:.2f}", measurements.at(type)(parameters));
      std::fflush(stdout);
    }
  });
}
