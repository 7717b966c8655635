// Reports changes to thread-owned state (thread_owned_state.h), and keeps a thread's task on it
// during the libc calls that run callbacks under a lock.

#include <dlfcn.h>
#include <link.h>
#include <printf.h>
#include <pthread.h>

#include <atomic>
#include <clocale>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <new>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "weft/base/sanitizer.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/syscall/thread_owned_state.h"
#include "weft/syscall/wrapper.h"

namespace weft::internal {
namespace {

// Counts as a lock of the thread's for a scope, which an exception may leave.
class ScopedLockCount {
 public:
  ScopedLockCount() { ++CurrentThread().lock_count; }
  ScopedLockCount(const ScopedLockCount&) = delete;
  ScopedLockCount& operator=(const ScopedLockCount&) = delete;
  ~ScopedLockCount() { --CurrentThread().lock_count; }
};

template <class Next>
int SetSignalMask(Next& next, int how, const sigset_t* signals, sigset_t* previous) {
  ThreadState& thread = CurrentThread();
  if (signals == nullptr || thread.worker == nullptr) return next(how, signals, previous);
  thread.modified_state |= kSignalMaskModified;
  if (how == SIG_UNBLOCK) return next(how, signals, previous);
  // A thread that blocked the preemption signal could be neither parked nor stopped.
  sigset_t allowed = *signals;
  sigdelset(&allowed, SIGURG);
  return next(how, &allowed, previous);
}

// The cookie of a stream from fopencookie. libc holds the stream's lock during each callback.
struct StreamCookie {
  template <auto kCallback, class... Args>
  static auto Forward(void* erased, Args... args) {
    const auto& self = *static_cast<StreamCookie*>(erased);
    const ScopedLockCount locked;
    return (self.callbacks.*kCallback)(self.user_cookie, args...);
  }

  static int Close(void* erased) {
    const std::unique_ptr<StreamCookie> self(static_cast<StreamCookie*>(erased));
    return self->callbacks.close == nullptr ? 0 : Forward<&cookie_io_functions_t::close>(erased);
  }

  void* user_cookie;
  cookie_io_functions_t callbacks;
};

}  // namespace

WEFT_WRAPPER(locale_t, uselocale, (locale_t locale)) {
  if (locale != nullptr) CurrentThread().modified_state |= kLocaleModified;
  return next_uselocale(locale);
}

WEFT_WRAPPER(int, pthread_sigmask, (int how, const sigset_t* signals, sigset_t* previous)) {
  return SetSignalMask(next_pthread_sigmask, how, signals, previous);
}

WEFT_WRAPPER(int, sigprocmask, (int how, const sigset_t* signals, sigset_t* previous)) {
  return SetSignalMask(next_sigprocmask, how, signals, previous);
}

// ThreadSanitizer calls the next two functions before it can run instrumented code.
#ifndef ABSL_HAVE_THREAD_SANITIZER
WEFT_WRAPPER(int, dl_iterate_phdr, (int (*callback)(dl_phdr_info*, size_t, void*), void* data)) {
  const ScopedLockCount locked;
  ++loader_iteration_count;
  const absl::Cleanup cleanup = [] { --loader_iteration_count; };
  return next_dl_iterate_phdr(callback, data);
}

WEFT_WRAPPER(int, pthread_getattr_np, (pthread_t thread, pthread_attr_t* attributes)) {
  const int error = next_pthread_getattr_np(thread, attributes);
  const StackBoundsProvider provider = stack_bounds_provider.load(std::memory_order_relaxed);
  if (error != 0 || provider == nullptr || CurrentThread().worker == nullptr ||
      pthread_equal(thread, pthread_self()) == 0) {
    return error;
  }
  if (const std::span<std::byte> stack = provider(); !stack.empty()) {
    // The guard is below the reported range.
    pthread_attr_setguardsize(attributes, 0);
    pthread_attr_setstack(attributes, stack.data(), stack.size());
  }
  return 0;
}
#endif

WEFT_WRAPPER(std::FILE*, fopencookie,
             (void* cookie, const char* mode, cookie_io_functions_t callbacks)) {
  using Callbacks = cookie_io_functions_t;
  auto* const wrapped = new (std::nothrow) StreamCookie{cookie, callbacks};
  if (wrapped == nullptr) return nullptr;
  if (callbacks.read != nullptr) callbacks.read = &StreamCookie::Forward<&Callbacks::read>;
  if (callbacks.write != nullptr) callbacks.write = &StreamCookie::Forward<&Callbacks::write>;
  if (callbacks.seek != nullptr) callbacks.seek = &StreamCookie::Forward<&Callbacks::seek>;
  callbacks.close = &StreamCookie::Close;
  std::FILE* const stream = next_fopencookie(wrapped, mode, callbacks);
  if (stream == nullptr) delete wrapped;
  return stream;
}

// libc and the C++ library keep a record of the call in the thread.
WEFT_WRAPPER(int, pthread_once, (pthread_once_t * once, void (*initialize)())) {
  const ScopedLockCount locked;
  return next_pthread_once(once, initialize);
}

// After these calls, a foreign shared object may call back into the program. They are tail calls,
// because the loader finds the caller's search path and namespace from the return address.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration
#define WEFT_ENABLES_FOREIGN_CALLBACKS(Result, name, parameters, arguments) \
  WEFT_WRAPPER(Result, name, parameters) {                                  \
    EnableSlowSwitch(kForeignCallbacks);                                    \
    [[clang::musttail]] return next_##name.Get() arguments;                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

// A static link warns about any reference to these two.
#ifndef WEFT_STATIC_WRAPPERS
WEFT_ENABLES_FOREIGN_CALLBACKS(void*, dlopen, (const char* path, int flags), (path, flags))
WEFT_ENABLES_FOREIGN_CALLBACKS(void*, dlmopen, (Lmid_t space, const char* path, int flags),
                               (space, path, flags))
#endif
WEFT_ENABLES_FOREIGN_CALLBACKS(int, register_printf_specifier,
                               (int letter, printf_function* print,
                                printf_arginfo_size_function* describe),
                               (letter, print, describe))

}  // namespace weft::internal
