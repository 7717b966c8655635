#include "weft/syscall/call.h"

#include <pthread.h>

#include "weft/syscall/thread_listeners.h"

namespace weft {
namespace internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadListeners thread_listeners;

}  // namespace internal
namespace {

// A listener may wait for other threads, which do not exist in a forked child.
[[gnu::constructor(101)]] void RegisterForkHandler() {
  pthread_atfork(nullptr, nullptr, [] { SetCallListener(nullptr); });
}

}  // namespace

void SetCallListener(CallListener* listener) {
  internal::thread_listeners.listener.store(listener, std::memory_order_relaxed);
}

WrappedCall CurrentWrappedCall() { return internal::thread_listeners.call; }

void SetLockListener(LockListener* listener) {
  internal::thread_listeners.lock_listener.store(listener, std::memory_order_relaxed);
}

}  // namespace weft
