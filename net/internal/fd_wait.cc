#include "weft/net/internal/fd_wait.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <span>

#include "absl/container/fixed_array.h"
#include "weft/net/internal/fd_watcher.h"
#include "weft/net/internal/poller_io_source.h"
#include "weft/net/internal/ppoll_blocker.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {
namespace {

void BlockInPpoll(ContextState* context, std::span<const pollfd> fds, Nanos deadline) {
  absl::FixedArray<pollfd> blocker_fds(fds.size() + 1);
  std::ranges::copy(fds, blocker_fds.begin());
  const ScopedPpollBlocker blocker({blocker_fds.data(), blocker_fds.size()});
  WaitForContextOrDeadline(context, WaitReason::kIoWait,
                           ScopedPpollBlocker::MakeFiniteDeadline(deadline));
}

IoResult<> ParkInPoller(ContextState* context, std::span<const pollfd> fds, Nanos deadline) {
  const IoResult<PollerIoSource*> source = PollerIoSource::GetOrCreate();
  if (!source) return std::unexpected(source.error());
  FdWatcher& watcher = (*source)->fd_watcher();
  if (const IoResult<> opened = watcher.EnsureOpen((*source)->poller()); !opened) return opened;

  const auto wait = std::make_unique<FdWatcher::Wait>(fds);
  const int shard_key = std::max(fds.front().fd, 0);
  RuntimeScope scope(CallKind::kMayWait);
  const IoResult<> registered = watcher.Register(*wait);
  const BiasedGuard guard = wait->lock.Lock(nullptr);
  if (!registered || wait->is_notified) {
    guard.Unlock();
  } else {
    (*source)->AdjustWaiterCount(shard_key, 1);
    WaitInQueue(scope, wait->lock, guard, wait->queue,
                {.reason = WaitReason::kIoWait, .context = context, .deadline = deadline});
    (*source)->AdjustWaiterCount(shard_key, -1);
  }
  watcher.Unregister(*wait);
  return registered;
}

}  // namespace

IoResult<int> PollDescriptors(std::span<pollfd> fds) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const int ready_count = poll(fds.data(), fds.size(), 0);
  if (ready_count > 0) return ready_count;
  // With a timeout of 0, EINTR is reported only if no descriptor is ready.
  return ErrnoError(ready_count == 0 || errno == EINTR ? EAGAIN : errno);
}

IoResult<> ParkOnDescriptors(const Context& context, std::span<const pollfd> fds, Nanos deadline) {
  CheckNotSimulated("a wait for a descriptor");
  ContextState* const context_state = GetContextState(context);
  if (fds.empty()) {
    WaitForContextOrDeadline(context_state, WaitReason::kIoWait, deadline);
  } else if (CurrentGoroutine() == nullptr) {
    BlockInPpoll(context_state, fds, deadline);
  } else {
    return ParkInPoller(context_state, fds, deadline);
  }
  return {};
}

IoResult<int> WaitForDescriptors(const Context& context, std::span<pollfd> fds, Nanos deadline) {
  for (;;) {
    if (context.done()) return std::unexpected(IoError::kContextEnded);
    const IoResult<int> ready_count = PollDescriptors(fds);
    if (!HasError(ready_count, IoError::kWouldBlock)) return ready_count;
    if (deadline != kNever && RuntimeNow() >= deadline) {
      return std::unexpected(IoError::kDeadlineExceeded);
    }
    if (const IoResult<> parked = ParkOnDescriptors(context, fds, deadline); !parked) {
      return std::unexpected(parked.error());
    }
  }
}

}  // namespace weft::internal
