#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/net/net.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

void CheckOk(const absl::Status& status) { CHECK(status.ok()) << status; }

template <class T>
T ValueOrDie(absl::StatusOr<T> result) {
  CheckOk(result.status());
  return *std::move(result);
}

// 100 loopback TCP connections, both ends in this process, exchange 64-byte messages. Returns
// nanoseconds per round trip.
double RunEcho(std::int64_t n) {
  constexpr int kConnectionCount = 100;
  constexpr int kMessageBytes = 64;
  net::Listener listener = ValueOrDie(net::Listen("tcp", "127.0.0.1:0"));
  std::vector<net::Conn> clients;
  for (int i = 0; i < kConnectionCount; ++i) {
    clients.push_back(ValueOrDie(net::Dial("tcp", listener.address())));
    Go([server = ValueOrDie(listener.Accept())]() mutable {
      std::vector<char> buffer(4096);
      while (const std::size_t size = server.Read(buffer).value_or(0)) {
        CheckOk(server.Write({buffer.data(), size}));
      }
    });
  }
  WaitGroup group;
  const Time start = Now();
  for (int id = 0; id < kConnectionCount; ++id) {
    group.Go([id, n, client = std::move(clients[id])]() mutable {
      std::string sent(kMessageBytes, static_cast<char>(id));
      std::string reply(kMessageBytes, '\0');
      for (std::int64_t i = 0; i < n / kConnectionCount; ++i) {
        sent[0] = static_cast<char>(i);
        CheckOk(client.Write(sent));
        CheckOk(client.ReadFull(reply));
        CHECK(sent == reply) << "the reply differs from the request";
      }
    });
  }
  group.Wait();
  return GetNanosPerOperation(start, n);
}

const Registration kNetworkWorkloads({{"echo", "ns", 200'000, RunEcho}});

}  // namespace
}  // namespace weft::bench
