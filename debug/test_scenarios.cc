// The program that trace_test.py and gdb_perf_test.py trace, debug and profile.
//
// Usage: test_scenarios SCENARIO [ARGUMENT...]

#include <poll.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <print>
#include <string>
#include <string_view>
#include <vector>

#include "glog/logging.h"
#include "weft/weft.h"

using namespace std::chrono_literals;

// These have C linkage and make no tail calls, so every tool shows their frames under these names.
extern "C" {

[[gnu::noinline]] void SpinUntil(const std::atomic<bool>& done) {
  while (!done.load(std::memory_order_acquire)) {
  }
}

[[gnu::noinline]] void ReceiveRequest(const weft::Chan<int>& requests) { CHECK(!requests.Recv()); }

[[gnu::noinline]] void ServeRequests(const weft::Chan<int>& requests) {
  ReceiveRequest(requests);
  CHECK_EQ(requests.size(), 0U);
}

[[gnu::noinline]] void YieldUntil(weft::Time deadline) {
  while (weft::Now() < deadline) {
    for (int i = 0; i < 1000; ++i) weft::Yield();
  }
}

[[gnu::noinline]] void QueryDatabase() {
  const weft::TraceRegion region("query");
  weft::Sleep(100us);
}

}  // extern "C"

namespace {

void ComputeFor(weft::Duration duration) {
  for (const weft::Time deadline = weft::Now() + duration; weft::Now() < deadline;) {
    weft::PreemptPoint();
  }
}

// Causes each kind of trace event except a steal.
void RunPipeline(std::string_view parser_name) {
  const weft::Stats before = weft::ReadStats();
  const weft::Chan<int> lines(1);
  std::atomic<bool> done = false;
  weft::WaitGroup group;
  group.Go({.name = "read"}, [&] {
    for (int i = 0; i < 6; ++i) {
      ComputeFor(400us);
      poll(nullptr, 0, 2);
      lines.Send(i);
    }
    lines.Close();
  });
  group.Go({.name = parser_name}, [&] {
    while (lines.Recv()) ComputeFor(1500us);
  });
  group.Go({.name = "compress"}, [&] { SpinUntil(done); });
  weft::Sleep(8ms);
  CHECK(weft::StopTheWorld([] { ComputeFor(1ms); }).ok());
  group.Go({.name = "hash"}, [&] { SpinUntil(done); });
  for (weft::Stats stats = before;
       stats.preemptions == before.preemptions || stats.handoffs == before.handoffs;
       stats = weft::ReadStats()) {
    weft::Sleep(4ms);
    poll(nullptr, 0, 3);
  }
  done = true;
}

// The caller cannot be preempted, so only the other processor can run each new goroutine. Until
// that processor has a thread, it gets the goroutine from the global queue and not by stealing.
void ForceSteal() {
  const weft::NoPreempt no_preemption;
  for (const std::int64_t before = weft::ReadStats().steals; weft::ReadStats().steals == before;) {
    std::atomic<bool> done = false;
    weft::Go([&] { done = true; });
    SpinUntil(done);
  }
}

void RunPingPong(int round_count) {
  const weft::Chan<int> messages;
  weft::WaitGroup group;
  group.Go({.name = "a name that takes more than one slot"}, [&] {
    while (messages.Recv()) {
    }
  });
  for (int i = 0; i < round_count; ++i) messages.Send(i);
  messages.Close();
}

// Each request has a goroutine, labels and nested regions, and waits twice.
void ServeLabeledRequests(std::string_view text, int request_count) {
  for (int i = 0; i < request_count; i += 10) {
    weft::WaitGroup group;
    for (int j = 0; j < 10; ++j) {
      group.Go([&] {
        const weft::ScopedLabels labels("request", text);
        const weft::TraceRegion region(text);
        QueryDatabase();
        QueryDatabase();
      });
    }
  }
}

// Raises SIGTRAP while one goroutine is parked, one is packed and one is running.
void RaiseTrap() {
  const weft::Chan<int> requests;
  const std::atomic<bool> done = false;
  weft::Go({.name = "server \"1\"\n\xff"}, [&] { ServeRequests(requests); });
  weft::Go({.name = "private", .private_stack = true}, [&] { ServeRequests(requests); });
  weft::Go({.name = "spinner"}, [&] { SpinUntil(done); });
  // The wait is bounded because older kernels cannot pack stacks.
  for (int i = 0; i < 50 && weft::ReadStackUsage().packed_stacks == 0; ++i) weft::Sleep(100ms);
  std::println("packed stacks: {}", weft::ReadStackUsage().packed_stacks);
  std::fflush(stdout);
  std::raise(SIGTRAP);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& scenario = arguments.at(0);
  weft::Main(
      {.procs = scenario == "pingpong" || scenario == "formats" ? 1 : 2, .time_slice = 3ms}, [&] {
        if (scenario == "pipeline") {
          RunPipeline(arguments.at(1));
        } else if (scenario == "pingpong") {
          CHECK(weft::StartTrace(arguments.at(1), {.buffer_bytes = std::stoul(arguments.at(2))})
                    .ok());
          RunPingPong(1000);
          CHECK(weft::StopTrace().ok());
        } else if (scenario == "requests") {
          ServeLabeledRequests(arguments.at(1), 200);
        } else if (scenario == "formats") {
          CHECK(weft::StartTrace("/dev/null").ok());
          RunPingPong(1000);
          for (const std::string& path : {arguments.at(1), arguments.at(2)}) {
            CHECK(weft::WriteTraceSnapshot(path).ok());
          }
        } else if (scenario == "crash") {
          const weft::TraceRegion region("last region");
          QueryDatabase();
          std::raise(std::stoi(arguments.at(1)));
        } else if (scenario == "steal") {
          ForceSteal();
        } else if (scenario == "deadlock") {
          weft::Chan<int>().Recv();
        } else if (scenario == "trap") {
          RaiseTrap();
        } else {
          CHECK_EQ(scenario, "switch");
          weft::WaitGroup group;
          for (int i = 0; i < 8; ++i) group.Go([] { YieldUntil(weft::Now() + 500ms); });
        }
      });
}
