// How a goroutine waits under the frames of a library that knows nothing about goroutines.
//
// By default it keeps its thread. If it may migrate, one hazard remains in a library that has no
// thread-local state of its own: libc declares __errno_location to be a constant function, so the
// library's compiled code keeps errno's address across calls. On another thread it would then read,
// or overwrite, the errno of an unrelated goroutine.
//
// A compiler keeps such a value only in a callee-saved register or in a stack slot. So the wait
// spills those registers, and after a migration replaces each word of the stack that equals the old
// address. A word with that value is dead or is a pointer to errno, unless it is data that matches
// all 64 bits of a randomized address.

#ifndef WEFT_NET_INTERNAL_LIBRARY_WAITER_H_
#define WEFT_NET_INTERNAL_LIBRARY_WAITER_H_

#include <poll.h>

#include <cstddef>
#include <expected>
#include <span>
#include <type_traits>

#include "weft/base/clock.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/library_scope.h"
#include "weft/netpoll/io_batch.h"
#include "weft/sync/context.h"

namespace weft::internal {

// Use it outside the runtime, on the goroutine or plain thread that created it.
class LibraryWaiter {
 public:
  LibraryWaiter(Context context, const net::LibraryOptions& options);

  bool is_context_done() const { return context_.done(); }

  // Waits for an event of `fds` and calls `attempt`, until that has a result other than
  // kWouldBlock. It fails with kContextEnded or kDeadlineExceeded.
  template <class F>
  std::invoke_result_t<F&> WaitAndRetry(std::span<const pollfd> fds, Nanos deadline, F attempt) {
    for (bool backs_off = false, has_retried = false;; has_retried = true) {
      if (const IoResult<> woken = Wait(fds, deadline, backs_off); !woken) {
        return std::unexpected(woken.error());
      }
      const auto result = attempt();
      if (!HasError(result, IoError::kWouldBlock)) return result;
      // After two failed retries, assume that the events do not predict the result, as for a
      // connect to a Unix listener whose backlog is full.
      backs_off = has_retried;
    }
  }

  // Runs `send` together with those of other goroutines. Returns false if it has not run.
  bool TryRunInBatch(Transfer& send);

 private:
  bool MayMigrate() const;
  IoResult<> Wait(std::span<const pollfd> fds, Nanos deadline, bool backs_off);

  const Context context_;
  // The top of the stack on which a wait may migrate, or null if none may.
  const std::byte* const migratable_stack_top_;
  const bool batch_sends_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_LIBRARY_WAITER_H_
