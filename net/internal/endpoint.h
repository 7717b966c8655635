// The state that sockets, files and in-memory pipes share: I/O locks, readiness, deadlines and
// closing. It corresponds to Go's poll.FD, with its fdMutex and pollDesc.
//
// A call holds the IoLock of one mode until it returns. So writes never interleave, and at most one
// caller in each mode waits for readiness. Readiness is edge-triggered:
//
//   holder of the IoLock                         the poller, or a pipe's other end
//   lock; is_ready = false; unlock               (data arrives)
//   try the transfer; it would block             lock; is_ready = true; claim the holder; unlock
//   lock; is_ready ? try again : wait
//
// An edge that comes after the attempt began is either seen in `is_ready` or wakes the holder.
//
// Close wakes the holders and then acquires every IoLock itself, so no call is using the descriptor
// when its number is freed. Close and deadlines do not wake the callers that wait for an IoLock:
// the holder fails, and then each waiter acquires the lock and fails too. An IoLock that an
// abandoned goroutine holds is free.

#ifndef WEFT_NET_INTERNAL_ENDPOINT_H_
#define WEFT_NET_INTERNAL_ENDPOINT_H_

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "weft/net/internal/io_result.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {

// kControl is for calls that need the descriptor to stay open, and never wait for its readiness.
enum class IoMode : std::uint8_t { kRead, kWrite, kControl };

class Endpoint {
 public:
  class IoLock;

  Endpoint() = default;
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  // Call Close first.
  virtual ~Endpoint() = default;

  // `self` is the pointer that owns this endpoint. Set it before the endpoint is shared.
  void set_self(const std::shared_ptr<Endpoint>& self) { self_ = self; }

  void SetDeadline(IoMode mode, Nanos deadline);

  // Makes the calls in progress fail, waits for them, and releases the resources. Every later call
  // fails with kClosed, including another Close.
  IoResult<> Close();

  // Records the PollEvent bits in `ready`, and adds the callers that wait for them to `woken`. Call
  // it inside the runtime.
  void SetReady(ThreadState& thread, std::uint32_t ready, WakeList& woken);

  // Calls SetReady and wakes those callers. Call it outside the runtime.
  void NotifyReady(std::uint32_t ready);

  // Returns the status of an `operation` on this endpoint that failed with `error`.
  absl::Status MakeStatus(std::string_view operation, IoError error,
                          const Context& context = Context::Background()) const;

  // Call these two outside the runtime, with the IoLock of their mode. They return the number of
  // bytes transferred, and fail with kWouldBlock instead of waiting for the peer.
  virtual IoResult<std::size_t> Receive(std::span<char> buffer) = 0;
  virtual IoResult<std::size_t> Send(std::span<const iovec> parts) = 0;

  // Shuts down the direction `mode`. Call it outside the runtime, with the IoLock of kControl.
  virtual IoResult<> Shutdown(IoMode mode) = 0;

  virtual int fd() const = 0;  // Returns -1 if there is no descriptor.
  virtual std::string local_address() const = 0;
  virtual std::string remote_address() const = 0;

 protected:
  // The arguments of a wait for readiness that is about to begin. `guard` holds `lock`.
  struct PendingWait {
    void Run() const { WaitInQueue(scope, lock, guard, queue, options); }

    RuntimeScope& scope;
    WaitQueueLock& lock;
    BiasedGuard guard;
    WaitQueue& queue;
    WaitOptions options;
  };

  // Receive calls this if it has emptied the receive buffer. The next read then waits for readiness
  // before its first attempt.
  void MarkDrained() { GetModeState(IoMode::kRead).is_drained = true; }

  // Ensures that readiness events reach SetReady. It is called outside the runtime before each
  // wait.
  virtual IoResult<> RegisterWithPoller() { return {}; }

  // Runs `wait`. It may return spuriously.
  virtual void RunWait(IoMode /*mode*/, PendingWait& wait) { wait.Run(); }

  // Returns the PollEvent bits that make `mode` ready.
  static std::uint32_t GetReadyMask(IoMode mode);

  // Called once, by Close, which holds every IoLock.
  virtual IoResult<> ReleaseResources() = 0;

  // Returns the name of this endpoint in error messages.
  virtual std::string GetDescription() const = 0;

 private:
  struct ModeState {
    // Guarded by `lock_`.
    const Sleeper* lock_holder = nullptr;
    WaitQueue lock_waiters;
    WaitQueue readiness_waiters;  // Contains at most the lock holder.
    Nanos deadline = kNever;
    bool is_ready = false;

    bool is_drained = false;  // Guarded by the mode's IoLock.
  };

  ModeState& GetModeState(IoMode mode) { return modes_[std::to_underlying(mode)]; }

  std::weak_ptr<Endpoint> self_;
  WaitQueueLock lock_;
  // Guarded by `lock_`.
  bool is_closed_ = false;
  bool must_read_until_blocked_ = false;  // See PollEvent::kReadToTheEnd.

  bool is_released_ = false;  // Guarded by the IoLocks.
  std::array<ModeState, 3> modes_;
};

// One call's exclusive use of one mode of an endpoint, for a scope. Use it outside the runtime.
// Every method can wait.
class Endpoint::IoLock {
 public:
  // Waits for the lock. If `context` ends first, every method fails with kContextEnded.
  IoLock(Endpoint& endpoint, IoMode mode, ContextState* context);
  IoLock(const IoLock&) = delete;
  IoLock& operator=(const IoLock&) = delete;
  ~IoLock();

  // Calls `attempt`, which returns an IoResult, and returns its first final result. After
  // kWouldBlock it waits for readiness and retries, and after kInterrupted it retries at once. It
  // fails if the endpoint is closed, the deadline passes or the context ends.
  template <class F>
  std::invoke_result_t<F&> RetryUntilDone(F attempt) {
    for (bool would_block = false;;) {
      if (const IoResult<> ready = WaitUntilReady(would_block); !ready) {
        return std::unexpected(ready.error());
      }
      const auto result = attempt();
      would_block = HasError(result, IoError::kWouldBlock);
      if (!would_block && !HasError(result, IoError::kInterrupted)) return result;
    }
  }

  // Waits until `wake_time`, or fails as RetryUntilDone does.
  IoResult<> SleepUntil(Nanos wake_time);

  // For an `attempt` whose readiness no event reports: sleeps for `delay`, and returns the result
  // that makes RetryUntilDone retry. If the sleep ends early, RetryUntilDone reports the cause.
  std::unexpected<IoError> SleepBeforeRetry(Nanos delay) {
    std::ignore = SleepUntil(RuntimeNow() + delay);
    return std::unexpected(IoError::kInterrupted);
  }

  // Fails if RetryUntilDone would fail before its first attempt. It does not wait.
  IoResult<> CheckUsable() { return SleepUntil(0); }

 private:
  // These four require `endpoint_.lock_`, which those that take its `guard` unlock.
  bool TryAcquire();
  void AcquireSlow(RuntimeScope& scope, BiasedGuard guard);
  void HandOffAndUnlock(ThreadState& thread, BiasedGuard guard);
  IoResult<> CheckUsableLocked() const;

  // Returns when an attempt may succeed. `would_block` is whether the previous one got kWouldBlock.
  IoResult<> WaitUntilReady(bool would_block);

  Endpoint& endpoint_;
  ModeState& state_;
  ContextState* const context_;
  const IoMode mode_;
  bool is_held_ = true;
  // Close does not wait for a caller whose context ended while it waited for the lock, so that
  // caller keeps the endpoint alive until it has returned.
  std::shared_ptr<Endpoint> endpoint_reference_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_ENDPOINT_H_
