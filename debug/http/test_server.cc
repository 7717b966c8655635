// The server that endpoints_test.py queries. It prints its address, and serves until its standard
// input ends.
//
// Usage: test_server TEXT, where TEXT becomes a goroutine's name and a label's value.

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <mutex>
#include <print>
#include <string_view>

#include "glog/logging.h"
#include "weft/debug/http/endpoints.h"
#include "weft/net/http/http.h"
#include "weft/net/net.h"
#include "weft/weft.h"

using namespace std::chrono_literals;

[[gnu::noinline]] void ComputeFor(weft::Duration duration) {
  for (const weft::Time deadline = weft::Now() + duration; weft::Now() < deadline;) {
  }
}

[[gnu::noinline]] void UpdateIndex(weft::Mutex& mutex) {
  const std::lock_guard lock(mutex);
  ComputeFor(1ms);
  weft::Sleep(2ms);
}

[[gnu::noinline]] void WaitForReply(const weft::Chan<int>& replies) { CHECK(!replies.Recv()); }

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2);
  const std::string_view text = argv[1];
  weft::Main({.procs = 2}, [&] {
    CHECK(weft::StartCpuAccounting({"request"}).ok());
    weft::Mutex mutex;
    for (const std::string_view request : {text, std::string_view("search")}) {
      const weft::ScopedLabels labels("request", request);
      weft::Go({.name = request}, [&] {
        for (;;) UpdateIndex(mutex);
      });
    }
    for (int i = 0; i < 7; ++i) weft::Go([] { WaitForReply(weft::Chan<int>()); });

    weft::net::http::Mux mux;
    weft::RegisterDebugEndpoints(mux);
    absl::StatusOr<weft::net::Listener> listener = weft::net::Listen("tcp", "127.0.0.1:0");
    CHECK(listener.ok());
    std::println("{}", listener->local_address());
    std::fflush(stdout);
    weft::Go([&] { CHECK(Serve(weft::Context::Background(), *listener, mux).ok()); });
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    _exit(0);  // Returning would destroy what the other goroutines use.
  });
}
