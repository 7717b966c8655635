// Sends open-loop load to the "serve" workload on loopback. It uses no part of weft, so that it
// treats both servers alike. Prints one line of JSON.
//
// Requests arrive as a Poisson process, and each uses a connection of its own. Latency is measured
// from a request's scheduled time, so a slow server cannot reduce the load.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <print>
#include <random>
#include <span>
#include <vector>

#include "gflags/gflags.h"
#include "glog/logging.h"

DEFINE_int32(port, 0, "the server's port on 127.0.0.1");
DEFINE_double(cpus, 1, "the CPU time that the requests need each second, in seconds");
DEFINE_double(seconds, 4, "the duration of the load");

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kConnectionCount = 1'000;
constexpr double kLongFraction = 0.01;
// A request's CPU time is in units of kCostUnit.
constexpr Seconds kCostUnit(100e-6);
constexpr std::uint8_t kShortCost = 1;
constexpr std::uint8_t kLongCost = 200;

struct Request {
  Seconds scheduled_time;
  std::uint8_t cost;
};

struct Connection {
  int fd;
  Request request;
};

std::vector<Request> MakeSchedule() {
  const Seconds mean_cost =
      kCostUnit * ((kLongFraction * kLongCost) + ((1 - kLongFraction) * kShortCost));
  // NOLINTNEXTLINE(bugprone-random-generator-seed): each server must get the same load.
  std::mt19937 random(1);
  std::exponential_distribution interval(FLAGS_cpus / mean_cost.count());
  std::bernoulli_distribution is_long(kLongFraction);
  std::vector<Request> schedule;
  for (Seconds time{}; time.count() < FLAGS_seconds; time += Seconds(interval(random))) {
    schedule.push_back({time, is_long(random) ? kLongCost : kShortCost});
  }
  return schedule;
}

void Connect(Connection& connection, int epoll_fd) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(FLAGS_port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  connection.fd = socket(AF_INET, SOCK_STREAM, 0);
  PCHECK(connect(connection.fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0);
  // One exchange shows that the server has accepted the connection.
  std::uint8_t cost = 0;
  PCHECK(send(connection.fd, &cost, 1, 0) == 1 && recv(connection.fd, &cost, 1, 0) == 1);
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
  PCHECK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, connection.fd, &event) == 0);
}

}  // namespace

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  CHECK(FLAGS_cpus > 0 && FLAGS_seconds > 0) << "--cpus and --seconds must be positive";
  prctl(PR_SET_TIMERSLACK, 1);
  const std::vector<Request> schedule = MakeSchedule();
  const int epoll_fd = epoll_create1(0);
  std::vector<Connection> connections(kConnectionCount);
  std::vector<Connection*> idle_connections;
  for (Connection& connection : connections) {
    Connect(connection, epoll_fd);
    idle_connections.push_back(&connection);
  }

  std::vector<Seconds> short_latencies;
  const auto get_elapsed = [start = Clock::now()] { return Seconds(Clock::now() - start); };
  for (std::size_t sent_count = 0, reply_count = 0; reply_count < schedule.size();) {
    Seconds timeout(1);
    for (; sent_count < schedule.size() && !idle_connections.empty(); ++sent_count) {
      const Request& request = schedule[sent_count];
      if (const Seconds remaining = request.scheduled_time - get_elapsed(); remaining.count() > 0) {
        timeout = std::min(timeout, remaining);
        break;
      }
      Connection& connection = *idle_connections.back();
      idle_connections.pop_back();
      connection.request = request;
      PCHECK(send(connection.fd, &request.cost, 1, 0) == 1);
    }
    const auto nanos = std::chrono::duration_cast<std::chrono::nanoseconds>(timeout).count();
    const timespec wait_time{.tv_sec = nanos / 1'000'000'000, .tv_nsec = nanos % 1'000'000'000};
    std::array<epoll_event, 64> events;
    const int event_count =
        epoll_pwait2(epoll_fd, events.data(), events.size(), &wait_time, nullptr);
    PCHECK(event_count >= 0);
    for (const epoll_event& event : std::span(events).first(event_count)) {
      auto& connection = *static_cast<Connection*>(event.data.ptr);
      std::uint8_t cost = 0;
      CHECK_EQ(recv(connection.fd, &cost, 1, 0), 1) << "the server closed a connection";
      if (cost == kShortCost) {
        short_latencies.push_back(get_elapsed() - connection.request.scheduled_time);
      }
      idle_connections.push_back(&connection);
      ++reply_count;
    }
  }

  const double request_rate = static_cast<double>(schedule.size()) / get_elapsed().count();
  CHECK(!short_latencies.empty()) << "--seconds is too small";
  std::ranges::sort(short_latencies);
  const auto get_millis = [&](std::size_t per_mille) {
    return short_latencies[(short_latencies.size() - 1) * per_mille / 1000].count() * 1e3;
  };
  std::println(R"({{"p50": {}, "p99": {}, "p99.9": {}, "requests/s": {}}})", get_millis(500),
               get_millis(990), get_millis(999), request_rate);
}
