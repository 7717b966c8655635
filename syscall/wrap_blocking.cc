// Wraps the blocking calls that a signal can interrupt, with EINTR or with a partial result, and
// runs them through the thread's CallListener. The wrappers do not change the thread, the arguments
// or the result, unless the caller has a CallInterceptor.
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <ctime>
#include <type_traits>

#include "weft/base/thread_state.h"
#include "weft/syscall/call.h"
#include "weft/syscall/call_interceptor.h"
#include "weft/syscall/thread_listeners.h"
#include "weft/syscall/wrapper.h"

namespace weft::internal {
namespace {

// Sets `in_call` for a scope. A destructor clears it, because a canceled thread unwinds out of the
// call.
class InCallScope {
 public:
  InCallScope() { SetInCall(true); }
  InCallScope(const InCallScope&) = delete;
  InCallScope& operator=(const InCallScope&) = delete;
  ~InCallScope() { SetInCall(false); }

 private:
  static void SetInCall(bool in_call) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_listeners.in_call.store(in_call, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
};

int GetDescriptorArgument() { return -1; }

template <class First, class... Others>
int GetDescriptorArgument([[maybe_unused]] First first, Others... /*others*/) {
  if constexpr (std::is_same_v<First, int>) return first;
  return -1;
}

// This is not inlined, so that a wrapper needs no frame when there is no listener.
template <auto& kNext, class... Args>
[[gnu::noinline]] auto CallThroughListener(Args... args) {
  static constinit CallSite site;
  const InCallScope in_call;
  thread_listeners.call = {.name = kNext.name(), .descriptor = GetDescriptorArgument(args...)};
  decltype(kNext(args...)) result{};
  thread_listeners.listener.load(std::memory_order_relaxed)->OnWrappedCall(site, [&] {
    result = kNext(args...);
  });
  return result;
}

template <auto& kNext, class... Args>
WEFT_ALWAYS_INLINE auto ForwardBlockingCall(Args... args) {
  if (thread_listeners.listener.load(std::memory_order_relaxed) == nullptr ||
      CurrentThread().in_runtime.load(std::memory_order_relaxed) ||
      thread_listeners.in_call.load(std::memory_order_relaxed)) {
    return kNext(args...);
  }
  return CallThroughListener<kNext>(args...);
}

// `Intercept` calls the CallInterceptor's method that has the function's name, if there is one.
template <auto& kNext, class Intercept, class... Args>
WEFT_ALWAYS_INLINE auto InterceptOrForward(Args... args) {
  if constexpr (std::is_invocable_v<Intercept, CallInterceptor&, Args...>) {
    const CallInterceptorFinder find = call_interceptor_finder.load(std::memory_order_acquire);
    if (find != nullptr && !CurrentThread().in_runtime.load(std::memory_order_relaxed) &&
        !thread_listeners.in_call.load(std::memory_order_relaxed)) {
      if (CallInterceptor* interceptor = find()) return Intercept()(*interceptor, args...);
    }
  }
  return ForwardBlockingCall<kNext>(args...);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists
#define WEFT_WRAP_BLOCKING(Result, name, parameters, arguments)                                   \
  WEFT_WRAPPER(Result, name, parameters) {                                                        \
    using Intercept = decltype([](auto& target, auto... args) -> decltype(target.name(args...)) { \
      return target.name(args...);                                                                \
    });                                                                                           \
    return InterceptOrForward<next_##name, Intercept> arguments;                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

// Sleeps.
WEFT_WRAP_BLOCKING(int, nanosleep, (const timespec* duration, timespec* remaining),
                   (duration, remaining))
WEFT_WRAP_BLOCKING(int, clock_nanosleep,
                   (clockid_t clock, int flags, const timespec* request, timespec* remaining),
                   (clock, flags, request, remaining))
WEFT_WRAP_BLOCKING(int, thrd_sleep, (const timespec* duration, timespec* remaining),
                   (duration, remaining))
WEFT_WRAP_BLOCKING(int, usleep, (useconds_t microseconds), (microseconds))
WEFT_WRAP_BLOCKING(unsigned, sleep, (unsigned seconds), (seconds))

// Waits for descriptors.
WEFT_WRAP_BLOCKING(int, poll, (pollfd * fds, nfds_t count, int timeout), (fds, count, timeout))
WEFT_WRAP_BLOCKING(int, __poll_chk, (pollfd * fds, nfds_t count, int timeout, size_t buffer_size),
                   (fds, count, timeout, buffer_size))
WEFT_WRAP_BLOCKING(int, ppoll,
                   (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask),
                   (fds, count, timeout, mask))
WEFT_WRAP_BLOCKING(int, __ppoll_chk,
                   (pollfd * fds, nfds_t count, const timespec* timeout, const sigset_t* mask,
                    size_t buffer_size),
                   (fds, count, timeout, mask, buffer_size))
WEFT_WRAP_BLOCKING(int, select,
                   (int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                    timeval* timeout),
                   (count, read_fds, write_fds, except_fds, timeout))
WEFT_WRAP_BLOCKING(int, pselect,
                   (int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                    const timespec* timeout, const sigset_t* mask),
                   (count, read_fds, write_fds, except_fds, timeout, mask))
WEFT_WRAP_BLOCKING(int, epoll_wait, (int fd, epoll_event* events, int count, int timeout),
                   (fd, events, count, timeout))
WEFT_WRAP_BLOCKING(int, epoll_pwait,
                   (int fd, epoll_event* events, int count, int timeout, const sigset_t* mask),
                   (fd, events, count, timeout, mask))
#if __GLIBC_PREREQ(2, 35)
WEFT_WRAP_BLOCKING(int, epoll_pwait2,
                   (int fd, epoll_event* events, int count, const timespec* timeout,
                    const sigset_t* mask),
                   (fd, events, count, timeout, mask))
#endif

// Reads and writes.
WEFT_WRAP_BLOCKING(ssize_t, read, (int fd, void* data, size_t size), (fd, data, size))
WEFT_WRAP_BLOCKING(ssize_t, __read_chk, (int fd, void* data, size_t size, size_t buffer_size),
                   (fd, data, size, buffer_size))
WEFT_WRAP_BLOCKING(ssize_t, write, (int fd, const void* data, size_t size), (fd, data, size))
WEFT_WRAP_BLOCKING(ssize_t, readv, (int fd, const iovec* iov, int count), (fd, iov, count))
WEFT_WRAP_BLOCKING(ssize_t, writev, (int fd, const iovec* iov, int count), (fd, iov, count))
WEFT_WRAP_BLOCKING(ssize_t, preadv2, (int fd, const iovec* iov, int count, off_t offset, int flags),
                   (fd, iov, count, offset, flags))
WEFT_WRAP_BLOCKING(ssize_t, preadv64v2,
                   (int fd, const iovec* iov, int count, off_t offset, int flags),
                   (fd, iov, count, offset, flags))
WEFT_WRAP_BLOCKING(ssize_t, pwritev2,
                   (int fd, const iovec* iov, int count, off_t offset, int flags),
                   (fd, iov, count, offset, flags))
WEFT_WRAP_BLOCKING(ssize_t, pwritev64v2,
                   (int fd, const iovec* iov, int count, off_t offset, int flags),
                   (fd, iov, count, offset, flags))
WEFT_WRAP_BLOCKING(ssize_t, vmsplice, (int fd, const iovec* iov, size_t count, unsigned flags),
                   (fd, iov, count, flags))
WEFT_WRAP_BLOCKING(ssize_t, tee, (int from, int to, size_t size, unsigned flags),
                   (from, to, size, flags))
WEFT_WRAP_BLOCKING(ssize_t, sendfile, (int to, int from, off_t* offset, size_t size),
                   (to, from, offset, size))
WEFT_WRAP_BLOCKING(ssize_t, sendfile64, (int to, int from, off_t* offset, size_t size),
                   (to, from, offset, size))
WEFT_WRAP_BLOCKING(ssize_t, splice,
                   (int from, off_t* from_offset, int to, off_t* to_offset, size_t size,
                    unsigned flags),
                   (from, from_offset, to, to_offset, size, flags))
WEFT_WRAP_BLOCKING(ssize_t, getrandom, (void* data, size_t size, unsigned flags),
                   (data, size, flags))

// Sockets.
WEFT_WRAP_BLOCKING(int, accept, (int fd, sockaddr* address, socklen_t* length),
                   (fd, address, length))
WEFT_WRAP_BLOCKING(int, accept4, (int fd, sockaddr* address, socklen_t* length, int flags),
                   (fd, address, length, flags))
WEFT_WRAP_BLOCKING(int, connect, (int fd, const sockaddr* address, socklen_t length),
                   (fd, address, length))
WEFT_WRAP_BLOCKING(ssize_t, recv, (int fd, void* data, size_t size, int flags),
                   (fd, data, size, flags))
WEFT_WRAP_BLOCKING(ssize_t, __recv_chk,
                   (int fd, void* data, size_t size, size_t buffer_size, int flags),
                   (fd, data, size, buffer_size, flags))
WEFT_WRAP_BLOCKING(ssize_t, recvfrom,
                   (int fd, void* data, size_t size, int flags, sockaddr* address,
                    socklen_t* length),
                   (fd, data, size, flags, address, length))
WEFT_WRAP_BLOCKING(ssize_t, __recvfrom_chk,
                   (int fd, void* data, size_t size, size_t buffer_size, int flags,
                    sockaddr* address, socklen_t* length),
                   (fd, data, size, buffer_size, flags, address, length))
WEFT_WRAP_BLOCKING(ssize_t, recvmsg, (int fd, msghdr* message, int flags), (fd, message, flags))
WEFT_WRAP_BLOCKING(int, recvmmsg,
                   (int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout),
                   (fd, messages, count, flags, timeout))
WEFT_WRAP_BLOCKING(ssize_t, send, (int fd, const void* data, size_t size, int flags),
                   (fd, data, size, flags))
WEFT_WRAP_BLOCKING(ssize_t, sendto,
                   (int fd, const void* data, size_t size, int flags, const sockaddr* address,
                    socklen_t length),
                   (fd, data, size, flags, address, length))
WEFT_WRAP_BLOCKING(ssize_t, sendmsg, (int fd, const msghdr* message, int flags),
                   (fd, message, flags))
WEFT_WRAP_BLOCKING(int, sendmmsg, (int fd, mmsghdr* messages, unsigned count, int flags),
                   (fd, messages, count, flags))

// Semaphores and message queues.
WEFT_WRAP_BLOCKING(int, sem_wait, (sem_t * semaphore), (semaphore))
WEFT_WRAP_BLOCKING(int, sem_timedwait, (sem_t * semaphore, const timespec* deadline),
                   (semaphore, deadline))
WEFT_WRAP_BLOCKING(int, sem_clockwait,
                   (sem_t * semaphore, clockid_t clock, const timespec* deadline),
                   (semaphore, clock, deadline))
WEFT_WRAP_BLOCKING(int, semop, (int id, sembuf* operations, size_t count), (id, operations, count))
WEFT_WRAP_BLOCKING(int, semtimedop,
                   (int id, sembuf* operations, size_t count, const timespec* timeout),
                   (id, operations, count, timeout))
WEFT_WRAP_BLOCKING(ssize_t, msgrcv, (int id, void* data, size_t size, ssize_t type, int flags),
                   (id, data, size, type, flags))
WEFT_WRAP_BLOCKING(int, msgsnd, (int id, const void* data, size_t size, int flags),
                   (id, data, size, flags))

// Waits for signals.
WEFT_WRAP_BLOCKING(int, pause, (), ())
WEFT_WRAP_BLOCKING(int, sigsuspend, (const sigset_t* mask), (mask))
WEFT_WRAP_BLOCKING(int, sigwaitinfo, (const sigset_t* signals, siginfo_t* info), (signals, info))
WEFT_WRAP_BLOCKING(int, sigtimedwait,
                   (const sigset_t* signals, siginfo_t* info, const timespec* timeout),
                   (signals, info, timeout))

}  // namespace weft::internal
