#include "weft/net/internal/fd_watcher.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "weft/base/errno_saver.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLPRI == EPOLLPRI &&
              POLLRDHUP == EPOLLRDHUP && POLLWRNORM == EPOLLWRNORM);

FdWatcher::Wait::Wait(std::span<const pollfd> fds) : watches(fds.size()) {
  for (std::size_t index = 0; index < fds.size(); ++index) {
    const std::uint32_t events = static_cast<std::uint16_t>(fds[index].events);
    watches[index] = {.wait = this, .fd = fds[index].fd, .events = events | EPOLLERR | EPOLLHUP};
  }
}

IoResult<> FdWatcher::EnsureOpen(Poller& poller) {
  if (epoll_fd_.load(std::memory_order_acquire) >= 0) return {};  // Pairs with the store below.
  const std::lock_guard lock(open_mutex_);
  if (epoll_fd_.load(std::memory_order_relaxed) >= 0) return {};
  const int fd = epoll_create1(EPOLL_CLOEXEC);
  if (fd < 0) return ErrnoError(errno);
  const RuntimeScope scope(CallKind::kKeepsThread);
  if (const int error_number = poller.Add(fd, this)) {
    close(fd);
    return ErrnoError(error_number);
  }
  epoll_fd_.store(fd, std::memory_order_release);
  return {};
}

IoResult<> FdWatcher::Register(Wait& wait) {
  for (Watch& watch : wait.watches) {
    if (watch.fd < 0) continue;
    Bucket& bucket = GetBucket(watch.fd);
    const SpinLockHolder holder(bucket.lock);
    bucket.watches.PushBack(watch);
    const IoResult<> armed = ArmEntry(bucket.watches, watch.fd);
    // EPERM means a file that does not support polling, whose readiness never changes.
    if (!armed && armed.error() != IoError{EPERM}) return armed;
  }
  return {};
}

void FdWatcher::Unregister(Wait& wait) {
  for (Watch& watch : wait.watches) {
    if (watch.fd < 0) continue;
    Bucket& bucket = GetBucket(watch.fd);
    const SpinLockHolder holder(bucket.lock);
    bucket.watches.Remove(watch);
  }
}

void FdWatcher::DeliverEvents(WakeList& woken) {
  const int epoll_fd = epoll_fd_.load(std::memory_order_acquire);
  if (epoll_fd < 0) return;
  const ErrnoSaver errno_saver;
  std::array<epoll_event, 64> events;
  // The poller is edge-triggered, so this must take every event. The loop ends, because an entry is
  // armed again only by a sleeper that is awake.
  for (long count = events.size(); count == std::ssize(events);) {
    count = syscall(SYS_epoll_pwait, epoll_fd, events.data(), events.size(), 0, nullptr, 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0L))) {
      const int fd = event.data.fd;
      Bucket& bucket = GetBucket(fd);
      const SpinLockHolder holder(bucket.lock);
      NotifyWatches(bucket.watches, fd, event.events, woken);
      // After a failure, each remaining sleeper gets the error from its own next Register.
      if (!ArmEntry(bucket.watches, fd)) NotifyWatches(bucket.watches, fd, EPOLLERR, woken);
    }
  }
}

IoResult<> FdWatcher::ArmEntry(const WatchList& watches, int fd) {
  std::uint32_t events = 0;
  for (const Watch& watch : watches) {
    if (watch.fd == fd) events |= watch.events;
  }
  if (events == 0) return {};
  const int epoll_fd = epoll_fd_.load(std::memory_order_relaxed);
  epoll_event interest = {.events = events | EPOLLONESHOT, .data = {.fd = fd}};
  const IoResult<> modified = ToIoResult(epoll_ctl(epoll_fd, EPOLL_CTL_MOD, fd, &interest));
  if (!HasError(modified, IoError{ENOENT})) return modified;
  return ToIoResult(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &interest));
}

void FdWatcher::NotifyWatches(WatchList& watches, int fd, std::uint32_t ready, WakeList& woken) {
  for (Watch* next = watches.front(); next != nullptr;) {
    Watch& watch = *next;
    next = WatchList::Next(watch);
    if (watch.fd != fd || (watch.events & ready) == 0) continue;
    watches.Remove(watch);
    const BiasedLockHolder holder(watch.wait->lock, nullptr);
    watch.wait->is_notified = true;
    watch.wait->queue.ClaimAll(0, woken);
  }
}

}  // namespace weft::internal
