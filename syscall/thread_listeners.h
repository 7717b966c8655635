#ifndef WEFT_SYSCALL_THREAD_LISTENERS_H_
#define WEFT_SYSCALL_THREAD_LISTENERS_H_

#include <atomic>

#include "weft/syscall/call.h"

namespace weft::internal {

// One thread's listeners. Only that thread accesses them. The fields are atomic, with relaxed
// order, because its signal handlers read them.
struct ThreadListeners {
  std::atomic<CallListener*> listener{nullptr};
  std::atomic<bool> in_call{false};
  WrappedCall call;  // Valid while `in_call` is true.
  std::atomic<LockListener*> lock_listener{nullptr};
};

// A wrapped call never changes threads, so unlike CurrentThread this can be an ordinary
// thread-local.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadListeners thread_listeners;

}  // namespace weft::internal

#endif  // WEFT_SYSCALL_THREAD_LISTENERS_H_
