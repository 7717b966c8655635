#include "weft/net/internal/poller_io_source.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <mutex>
#include <span>

#include "weft/base/intrusive_list.h"
#include "weft/net/internal/endpoint.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {

constinit Atomic<PollerIoSource*> PollerIoSource::instance_{nullptr};

namespace {

// The maximum number of events that the poller returns from one call.
constexpr std::size_t kMaxEventsPerPoll = 128;
// A poll with a shorter timeout than this returns at most 50 microseconds late.
constexpr Nanos kLongPollThreshold = 10 * kMillisecond;

// MakePoller ends the process if it cannot open its descriptors, but this package's callers expect
// a status.
IoResult<> CheckDescriptorsAvailable() {
  std::array<int, Poller::kMostDescriptors> probe_fds{};
  IoResult<> result;
  for (int& fd : probe_fds) {
    fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0) result = ErrnoError(errno);
  }
  for (const int fd : probe_fds) close(fd);
  return result;
}

}  // namespace

IoResult<PollerIoSource*> PollerIoSource::GetOrCreate() {
  if (PollerIoSource* source = Find()) return source;

  static constinit std::mutex mutex;
  // In the child of a fork, this keeps the parent's instance reachable for a leak checker.
  static constinit IntrusiveQueue<PollerIoSource, &PollerIoSource::next_> all_instances;
  const std::lock_guard lock(mutex);
  if (PollerIoSource* source = Find()) return source;
  if (const IoResult<> available = CheckDescriptorsAvailable(); !available) {
    return std::unexpected(available.error());
  }
  if (all_instances.empty()) {
    // A child that shared the poller would consume its parent's events.
    pthread_atfork(nullptr, nullptr, [] {
      instance_.store(nullptr, std::memory_order_relaxed);
      SetIoSource(nullptr);
    });
  }
  auto* const source = new PollerIoSource;
  all_instances.PushBack(*source);
  const RuntimeScope scope(CallKind::kKeepsThread);
  SetIoSource(source);
  instance_.store(source, std::memory_order_release);  // Pairs with Find.
  return source;
}

bool PollerIoSource::HasWaiters() const {
  return std::ranges::any_of(waiter_shards_, [](const WaiterShard& shard) {
    return shard.count.load(std::memory_order_relaxed) > 0;
  });
}

void PollerIoSource::Poll(Nanos deadline, WakeList& woken) {
  // The kernel may extend a timeout by up to 1/200 of its length. So a long poll ends early, and
  // the scheduler polls again for the remaining time.
  if (deadline != Poller::kNoWait && deadline != kNever) {
    const Nanos timeout = deadline - MonotonicNow();
    if (timeout > kLongPollThreshold) deadline -= timeout / 128;
  }
  std::array<PollEvent, kMaxEventsPerPoll> events;
  ThreadState& thread = CurrentThread();
  for (const PollEvent& event : std::span(events).first(poller_->Poll(events, deadline))) {
    if (event.token == &fd_watcher_) {
      fd_watcher_.DeliverEvents(woken);
      continue;
    }
    event.IfCurrent(
        [&] { static_cast<Endpoint*>(event.token)->SetReady(thread, event.ready, woken); });
  }
}

void PollerIoSource::ForgetWaiters() {
  for (WaiterShard& shard : waiter_shards_) shard.count.store(0, std::memory_order_relaxed);
  batcher_.DiscardAbandonedTransfers();
}

}  // namespace weft::internal
