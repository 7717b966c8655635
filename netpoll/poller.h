// Waits for descriptors, a wake-up or a deadline, and returns the caller's tokens.
#ifndef WEFT_NETPOLL_POLLER_H_
#define WEFT_NETPOLL_POLLER_H_

#include <cstddef>
#include <memory>
#include <span>

#include "weft/base/clock.h"
#include "weft/netpoll/io_batch.h"    // IWYU pragma: export
#include "weft/netpoll/poll_event.h"  // IWYU pragma: export

namespace weft {

// Every method is thread-safe. All except NewBatch preserve errno, never call malloc and bypass
// libc wrappers. Add, Remove and Poll acquire a spin lock, so a thread that can be preempted must
// call them inside the runtime (see ThreadState).
class Poller {
 public:
  // Deadlines are nanoseconds on std::chrono::steady_clock.
  using Nanos = weft::Nanos;
  static constexpr Nanos kNoWait = 0;
  static constexpr Nanos kNever = weft::kNever;

  // The maximum number of descriptors that creating a Poller opens.
  static constexpr std::size_t kMostDescriptors = 9;

  virtual ~Poller() = default;

  virtual const char* name() const = 0;

  // Registers `fd` for both directions. Its current readiness is reported once, and afterward only
  // changes are. Returns 0 or an errno value: EPERM for a regular file, which is always ready,
  // EEXIST if `fd` is already registered, or EBADF if it is not open.
  [[nodiscard]] virtual int Add(int fd, void* token) = 0;

  // Unregisters `fd`; call this before closing it. Every event of `fd` becomes stale, including one
  // that another thread has already polled. It does nothing if `fd` is not registered.
  virtual void Remove(int fd) = 0;

  // Fills a prefix of `events`, which must not be empty, and returns its length. If there are no
  // events, waits for one, for Wake or for `deadline`; a signal or a stale event may also end the
  // wait. Each event goes to one caller. The wait may exceed `deadline` by the thread's timer slack
  // (PR_SET_TIMERSLACK) or by a thousandth of its length, whichever is greater.
  [[nodiscard]] virtual std::size_t Poll(std::span<PollEvent> events, Nanos deadline) = 0;

  // Ends the wait of at least one Poll, or of the next one if none is waiting. That caller sees all
  // writes that preceded Wake. Several calls may count as one. A Poll whose deadline had already
  // passed does not consume the wake-up. This is async-signal-safe.
  virtual void Wake() = 0;

  // Creates a batch that lives as long as the poller. Create one for each thread or processor.
  virtual IoBatch& NewBatch() = 0;
};

// Defined by the implementation that the program links. Running out of descriptors is a fatal
// error.
std::unique_ptr<Poller> MakePoller();

}  // namespace weft

#endif  // WEFT_NETPOLL_POLLER_H_
