// Waits for descriptors that another library owns. Any number of callers may wait for one
// descriptor, which is neither modified nor duplicated. Closing it does not end a wait, so cancel
// the context first.

#ifndef WEFT_NET_WAIT_FD_H_
#define WEFT_NET_WAIT_FD_H_

#include <poll.h>

#include <span>

#include "absl/status/statusor.h"
#include "weft/sync/context.h"

namespace weft::net {

// Waits until `fd` has one of the poll(2) `events`, POLLERR or POLLHUP, and returns the events that
// it has. It fails if `fd` is not open.
absl::StatusOr<short> WaitFd(int fd, short events);
absl::StatusOr<short> WaitFd(const Context& context, int fd, short events);

// Like poll(2), waits until one of `fds` has an event, sets each `revents`, and returns how many
// are not 0. It ignores a negative descriptor, and reports POLLNVAL for one that is not open.
absl::StatusOr<int> WaitFd(std::span<pollfd> fds);
absl::StatusOr<int> WaitFd(const Context& context, std::span<pollfd> fds);

}  // namespace weft::net

#endif  // WEFT_NET_WAIT_FD_H_
