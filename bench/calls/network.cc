// Each benchmark has one client and one server, on loopback.

#include <array>
#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include "glog/logging.h"
#include "weft/bench/calls/calls.h"
#include "weft/net/net.h"
#include "weft/weft.h"

namespace weft::net {
namespace {

template <class T>
T ValueOrDie(absl::StatusOr<T> result) {
  CHECK(result.ok()) << result.status();
  return *std::move(result);
}

void RunRoundTrips(benchmark::State& state, Conn client, Conn server, std::size_t size,
                   bool set_deadlines) {
  WaitGroup echo;
  echo.Go([&] {
    for (std::string buffer(size, '\0'); server.ReadFull(buffer).ok();) {
      CHECK(server.Write(buffer).ok());
    }
  });
  std::string buffer(size, '\0');
  for (auto _ : state) {
    if (set_deadlines) client.SetDeadline(Now() + std::chrono::minutes(1));
    CHECK(client.Write(buffer).ok() && client.ReadFull(buffer).ok());
  }
  CHECK(client.Close().ok());
}

template <std::size_t kSize, bool kSetDeadlines>
void TcpRoundTrip(benchmark::State& state) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  Conn client = ValueOrDie(Dial("tcp", listener.address()));
  RunRoundTrips(state, std::move(client), ValueOrDie(listener.Accept()), kSize, kSetDeadlines);
}

void PipeRoundTrip(benchmark::State& state) {
  auto [client, server] = Pipe();
  RunRoundTrips(state, std::move(client), std::move(server), 64, /*set_deadlines=*/false);
}

void UdpRoundTrip(benchmark::State& state) {
  PacketConn server = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  WaitGroup echo;
  echo.Go([&] {
    std::array<char, 64> buffer{};
    for (absl::StatusOr<Packet> packet; (packet = server.ReadFrom(buffer)).ok();) {
      CHECK(server.WriteTo({buffer.data(), packet->size}, packet->from).ok());
    }
  });
  Conn client = ValueOrDie(Dial("udp", server.local_address()));
  std::string buffer(64, '\0');
  for (auto _ : state) CHECK(client.Write(buffer).ok() && client.Read(buffer).ok());
  CHECK(server.Close().ok());
}

void ConnectAndClose(benchmark::State& state) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  WaitGroup server;
  server.Go([&] {
    for (absl::StatusOr<Conn> conn; (conn = listener.Accept()).ok();) {
      server.Go([conn_to_close = *std::move(conn)] {});
    }
  });
  const std::string address = listener.address();
  std::array<char, 1> buffer{};
  for (auto _ : state) {
    Conn client = ValueOrDie(Dial("tcp", address));
    CHECK_EQ(ValueOrDie(client.Read(buffer)), 0U);
    CHECK(client.SetLinger(Duration(0)).ok());  // Otherwise TIME_WAIT exhausts the ports.
  }
  CHECK(listener.Close().ok());
}

[[maybe_unused]] const bool kNetworkCallsRegistered = bench::RegisterBenchmarks({
    {"Tcp64B", TcpRoundTrip<64, false>},
    {"Tcp64BWithDeadline", TcpRoundTrip<64, true>},
    {"Tcp64KiB", TcpRoundTrip<64 << 10, false>},
    {"Pipe64B", PipeRoundTrip},
    {"Udp64B", UdpRoundTrip},
    {"ConnectAndClose", ConnectAndClose},
});

}  // namespace
}  // namespace weft::net
