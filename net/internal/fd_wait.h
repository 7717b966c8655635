// poll(2) for goroutines and plain threads, on descriptors that the caller owns. Call these outside
// the runtime. They ignore negative descriptors.

#ifndef WEFT_NET_INTERNAL_FD_WAIT_H_
#define WEFT_NET_INTERNAL_FD_WAIT_H_

#include <poll.h>

#include <span>

#include "weft/base/clock.h"
#include "weft/net/internal/io_result.h"
#include "weft/sync/context.h"

namespace weft::internal {

// Sets each `revents`, and returns how many are not 0, or kWouldBlock for none. It keeps the
// thread.
IoResult<int> PollDescriptors(std::span<pollfd> fds);

// Waits until one of `fds` has an event, `context` ends or `deadline` passes. It may also return
// spuriously, and fails only if the descriptors cannot be watched.
IoResult<> ParkOnDescriptors(const Context& context, std::span<const pollfd> fds, Nanos deadline);

// Alternates those two until PollDescriptors has a result. It fails with kContextEnded or
// kDeadlineExceeded.
IoResult<int> WaitForDescriptors(const Context& context, std::span<pollfd> fds, Nanos deadline);

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_FD_WAIT_H_
