#include "weft/netpoll/epoll_poller.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "weft/base/clock.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/random.h"
#include "weft/base/spin_lock.h"

namespace weft {
namespace {

using internal::ErrnoSaver;
using internal::Fatal;
using internal::SpinLockHolder;

// This many events amortize the system call, and still fit on a small stack.
constexpr std::size_t kMaxEventsPerPoll = 128;

// The kernel stores a key for each descriptor: its generation in the high 32 bits, and its number
// in the low ones.
constexpr std::uint64_t kWakeKey = UINT64_MAX;

std::uint64_t MakeKey(int fd, std::uint32_t generation) {
  return (std::uint64_t{generation} << 32) | static_cast<std::uint32_t>(fd);
}

std::uint32_t ToReadyBits(std::uint32_t events) {
  std::uint32_t ready = 0;
  if ((events & (EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) ready |= PollEvent::kReadable;
  if ((events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) ready |= PollEvent::kWritable;
  if ((events & (EPOLLRDHUP | EPOLLHUP)) != 0) ready |= PollEvent::kHangUp;
  if ((events & EPOLLERR) != 0) ready |= PollEvent::kError;
  if ((events & EPOLLPRI) != 0) ready |= PollEvent::kUrgent;
  return ready;
}

int CheckSetupResult(int result, const char* call) {
  if (result < 0) Fatal("cannot create the poller: %s: %s", call, std::strerror(errno));
  return result;
}

// Converts the result of a wait to an event count.
std::size_t CheckWaitResult(long count) {
  if (count < 0 && errno != EINTR) {
    Fatal("cannot wait on the poller's descriptor (errno %d): did the program close it?", errno);
  }
  return std::max(count, 0L);
}

std::size_t EpollWait(int epoll_fd, std::span<epoll_event> buffer, long timeout_ms) {
  return CheckWaitResult(
      syscall(SYS_epoll_pwait, epoll_fd, buffer.data(), buffer.size(), timeout_ms, nullptr, 0));
}

std::size_t GetDefaultInstanceCount() {
  constexpr std::size_t kCpusPerInstance = 8;
  cpu_set_t cpus;
  // This fails only if there are more CPUs than cpu_set_t can hold.
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return SIZE_MAX;
  return CPU_COUNT(&cpus) / kCpusPerInstance;
}

}  // namespace

EpollPoller::EpollPoller() : EpollPoller(GetDefaultInstanceCount()) {}

EpollPoller::EpollPoller(std::size_t instance_count)
    : instance_count_(std::clamp<std::size_t>(instance_count, 1, kMaxInstances)),
      wake_fd_(CheckSetupResult(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
  for (int& fd : std::span(epoll_fds_).first(instance_count_)) {
    fd = CheckSetupResult(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
  }
  epoll_event wake{.events = EPOLLIN, .data = {.u64 = kWakeKey}};
  CheckSetupResult(epoll_ctl(GetEpollFd(wake_fd_), EPOLL_CTL_ADD, wake_fd_, &wake), "epoll_ctl");
}

EpollPoller::~EpollPoller() {
  close(wake_fd_);
  for (const int fd : std::span(epoll_fds_).first(instance_count_)) close(fd);
}

int EpollPoller::Add(int fd, void* token) {
  const ErrnoSaver errno_saver;
  PollRecord* record = records_.Find(fd);
  if (record == nullptr) {
    if (fcntl(fd, F_GETFD) < 0) return errno;  // An invalid number must not grow the table.
    record = &records_.Create(fd);
  }
  // The lock is held across epoll_ctl, because the first event may reach another thread before the
  // call returns, and a failure must leave the generation unchanged.
  const SpinLockHolder holder(record->lock);
  epoll_event interest{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET,
                       .data = {.u64 = MakeKey(fd, record->generation + 1)}};
  if (epoll_ctl(GetEpollFd(fd), EPOLL_CTL_ADD, fd, &interest) < 0) return errno;
  ++record->generation;
  record->token = token;
  return 0;
}

void EpollPoller::Remove(int fd) {
  PollRecord* const record = records_.Find(fd);
  if (record == nullptr || fd == wake_fd_) return;
  const ErrnoSaver errno_saver;
  epoll_ctl(GetEpollFd(fd), EPOLL_CTL_DEL, fd, nullptr);
  const SpinLockHolder holder(record->lock);
  ++record->generation;
  record->token = nullptr;
}

std::size_t EpollPoller::Poll(std::span<PollEvent> events, Nanos deadline) {
  if (events.empty()) Fatal("Poller::Poll was called with an empty `events` span");
  const ErrnoSaver errno_saver;
  Nanos timeout = std::max(deadline, kNoWait);
  if (timeout != kNoWait && timeout != kNever) {
    timeout = std::max(deadline - MonotonicNow(), kNoWait);
  }
  std::array<epoll_event, kMaxEventsPerPoll> buffer;
  const auto usable_buffer = std::span(buffer).first(std::min(events.size(), kMaxEventsPerPoll));
  std::size_t count = 0;
  for (const epoll_event& raw_event : usable_buffer.first(Wait(usable_buffer, timeout))) {
    const std::uint64_t key = raw_event.data.u64;
    if (key == kWakeKey) {
      if (timeout != kNoWait) ConsumeWake();
      continue;
    }
    // Add created the record before it passed the key to the kernel.
    PollRecord& record = *records_.Find(static_cast<int>(key));
    const SpinLockHolder holder(record.lock);
    if (record.generation != key >> 32) continue;
    events[count++] = {.token = record.token,
                       .ready = ToReadyBits(raw_event.events),
                       .generation = record.generation,
                       .record = &record};
  }
  return count;
}

std::size_t EpollPoller::Wait(std::span<epoll_event> buffer, Nanos timeout) {
  if (timeout == kNoWait) return PollAllInstances(buffer);
  if (instance_count_ == 1 && timeout == kNever) return EpollWait(epoll_fds_[0], buffer, -1);

  timespec precise_timeout = ToTimespec(timeout);
  if (instance_count_ == 1 && !pwait2_unavailable_.load(std::memory_order_relaxed)) {
    const long count = syscall(SYS_epoll_pwait2, epoll_fds_[0], buffer.data(), buffer.size(),
                               &precise_timeout, nullptr, 0);
    if (count >= 0 || errno == EINTR) return CheckWaitResult(count);
    // The kernel is older than Linux 5.11, or seccomp denies the call.
    pwait2_unavailable_.store(true, std::memory_order_relaxed);
  }

  // An epoll descriptor is readable while it has events, and ppoll's timeout is equally precise.
  std::array<pollfd, kMaxInstances> poll_fds;
  std::ranges::transform(epoll_fds_, poll_fds.begin(),
                         [](int fd) { return pollfd{.fd = fd, .events = POLLIN, .revents = 0}; });
  const long ready = syscall(SYS_ppoll, poll_fds.data(), instance_count_,
                             timeout == kNever ? nullptr : &precise_timeout, nullptr, 0);
  return CheckWaitResult(ready) == 0 ? 0 : PollAllInstances(buffer);
}

std::size_t EpollPoller::PollAllInstances(std::span<epoll_event> buffer) const {
  // Starts at a random instance, so that one that could fill `buffer` does not starve the others.
  const std::size_t first =
      instance_count_ == 1 ? 0 : internal::Random(MonotonicNow()).Uniform(instance_count_);
  std::size_t count = 0;
  for (std::size_t i = 0; i < instance_count_ && count < buffer.size(); ++i) {
    count += EpollWait(epoll_fds_[(first + i) % instance_count_], buffer.subspan(count), 0);
  }
  return count;
}

void EpollPoller::Wake() {
  // Pairs with ConsumeWake.
  if (wake_pending_.exchange(true, std::memory_order_acq_rel)) return;
  const ErrnoSaver errno_saver;
  const std::uint64_t one = 1;
  if (syscall(SYS_write, wake_fd_, &one, sizeof(one)) < 0) {
    Fatal("cannot write to the poller's descriptor %d (errno %d): did the program close it?",
          wake_fd_, errno);
  }
}

void EpollPoller::ConsumeWake() {
  std::uint64_t count = 0;
  if (syscall(SYS_read, wake_fd_, &count, sizeof(count)) > 0) {
    wake_pending_.exchange(false, std::memory_order_acq_rel);
  }
}

}  // namespace weft
