// Measures each I/O technique without a scheduler. One thread drives both ends of 100 loopback
// connections, each of which echoes 64 bytes. An iteration is one round trip.
#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <vector>

#include "benchmark/benchmark.h"
#include "weft/base/fatal.h"
#include "weft/netpoll/epoll_poller.h"
#include "weft/netpoll/poller.h"
#include "weft/netpoll/test_sockets.h"
#include "weft/netpoll/uring_poller.h"

namespace weft {
namespace {

constexpr std::size_t kConnectionCount = 100;
constexpr ssize_t kMessageSize = 64;

struct Endpoint {
  Transfer transfer;
  std::array<char, 2 * kMessageSize> buffer{};
};

enum class ReadMode : bool { kUntilShort, kUntilEagain };

template <class PollerType, ReadMode kReadMode>
void BM_Echo(benchmark::State& state) {
  PollerType poller;
  IoBatch& batch = poller.NewBatch();
  const std::vector<internal::TcpPair> pairs(kConnectionCount);
  std::vector<Endpoint> endpoints(2 * kConnectionCount);
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    const int fd = i % 2 == 0 ? pairs[i / 2].local : pairs[i / 2].peer;
    endpoints[i].transfer = Transfer::Send(fd, endpoints[i].buffer.data(), kMessageSize);
    WEFT_CHECK(poller.Add(fd, &endpoints[i].transfer) == 0);
    if (i % 2 == 0) endpoints[i].transfer.Run();
  }

  std::vector<Transfer*> ready;
  const auto run = [&](Transfer::Kind kind, std::size_t size, ssize_t expected) {
    for (Transfer* transfer : ready) {
      transfer->kind = kind;
      transfer->size = size;
    }
    batch.Run(ready);
    for (const Transfer* transfer : ready) WEFT_CHECK(transfer->result == expected);
  };
  std::array<PollEvent, 2 * kConnectionCount> events{};
  std::size_t message_count = 0;
  while (state.KeepRunningBatch(kConnectionCount)) {
    while (message_count < 2 * kConnectionCount) {
      ready.clear();
      for (const PollEvent& event : std::span(events).first(poller.Poll(events, Poller::kNever))) {
        if ((event.ready & PollEvent::kReadable) != 0) {
          ready.push_back(static_cast<Transfer*>(event.token));
        }
      }
      run(Transfer::Kind::kReceive, sizeof(Endpoint::buffer), kMessageSize);
      if (kReadMode == ReadMode::kUntilEagain) {
        run(Transfer::Kind::kReceive, sizeof(Endpoint::buffer), -EAGAIN);
      }
      run(Transfer::Kind::kSend, kMessageSize, kMessageSize);
      message_count += ready.size();
    }
    message_count -= 2 * kConnectionCount;
  }
  state.SetLabel(batch.batches() ? "batched" : "unbatched");
}

BENCHMARK(BM_Echo<EpollPoller, ReadMode::kUntilEagain>);
BENCHMARK(BM_Echo<EpollPoller, ReadMode::kUntilShort>);
BENCHMARK(BM_Echo<UringPoller, ReadMode::kUntilEagain>);
BENCHMARK(BM_Echo<UringPoller, ReadMode::kUntilShort>);

}  // namespace
}  // namespace weft
