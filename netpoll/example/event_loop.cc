// A single-threaded event loop that prints what three producers send, and counts timer ticks while
// it waits.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <print>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "weft/base/clock.h"
#include "weft/netpoll/poller.h"

namespace {

constexpr weft::Nanos kTickInterval = 250 * weft::kMicrosecond;
constexpr int kMaxTicks = 100'000;

struct Connection {
  int fd = -1;
  std::string text;
};

void Produce(int fd) {
  for (const std::string_view word : {"warp ", "and ", "weft"}) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(3 * kTickInterval));
    weft::Transfer::Send(fd, word.data(), word.size()).Run();
  }
  close(fd);
}

// Events are edge-triggered, so this reads until EAGAIN. Returns false at the end of the stream.
bool ReadAvailable(Connection& connection) {
  std::array<char, 256> buffer;
  for (;;) {
    auto receive = weft::Transfer::Receive(connection.fd, buffer.data(), buffer.size());
    receive.Run();
    if (receive.result <= 0) return receive.result == -EAGAIN;
    connection.text.append(buffer.data(), receive.result);
  }
}

}  // namespace

int main() {
  const std::unique_ptr<weft::Poller> poller = weft::MakePoller();
  std::array<Connection, 3> connections;
  std::vector<std::jthread> producers;
  for (Connection& connection : connections) {
    std::array<int, 2> fds{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()) != 0) return 1;
    connection.fd = fds[0];
    if (poller->Add(connection.fd, &connection) != 0) return 1;
    producers.emplace_back(Produce, fds[1]);
  }

  std::array<weft::PollEvent, 16> events;
  int tick_count = 0;
  weft::Nanos next_tick_time = weft::MonotonicNow() + kTickInterval;
  for (std::size_t open_count = connections.size(); open_count > 0;) {
    for (const weft::PollEvent& event :
         std::span(events).first(poller->Poll(events, next_tick_time))) {
      if (event.stale() || (event.ready & weft::PollEvent::kReadable) == 0) continue;
      Connection& connection = *static_cast<Connection*>(event.token);
      if (ReadAvailable(connection)) continue;
      std::println("after {} ticks: {}", tick_count, connection.text);
      if (connection.text != "warp and weft") return 1;
      poller->Remove(connection.fd);
      close(connection.fd);
      --open_count;
    }
    if (weft::MonotonicNow() >= next_tick_time) {
      if (++tick_count == kMaxTicks) {
        std::println(stderr, "{} connections did not close", open_count);
        return 1;
      }
      next_tick_time = weft::MonotonicNow() + kTickInterval;
    }
  }
}
