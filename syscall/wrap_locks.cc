// Counts the libc locks that each thread holds, in ThreadState::lock_count. Such a lock belongs to
// the thread that acquired it, so code that holds one must not migrate to another thread.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <ctime>

#include "weft/base/thread_state.h"
#include "weft/syscall/call.h"
#include "weft/syscall/thread_listeners.h"
#include "weft/syscall/wrapper.h"

namespace weft::internal {
namespace {

WEFT_ALWAYS_INLINE int CountLock(int error) {
  // EOWNERDEAD acquires a robust mutex whose previous holder died.
  if (error == 0 || error == EOWNERDEAD) ++CurrentThread().lock_count;
  return error;
}

WEFT_ALWAYS_INLINE int CountUnlock(int error) {
  // Some programs unlock a mutex that another thread locked.
  std::uint32_t& count = CurrentThread().lock_count;
  if (error == 0 && count > 0) --count;
  return error;
}

using enum LockListener::Mode;

enum class Blocking : bool { kNever, kMaybe };

WEFT_ALWAYS_INLINE LockListener* GetLockListener() {
  LockListener* listener = thread_listeners.lock_listener.load(std::memory_order_relaxed);
  return listener == nullptr || CurrentThread().in_runtime.load(std::memory_order_relaxed)
             ? nullptr
             : listener;
}

template <auto& kNext, LockListener::Mode kMode, Blocking kBlocking, class Lock, class... Args>
WEFT_ALWAYS_INLINE int ForwardLock(Lock* lock, Args... args) {
  LockListener* listener = GetLockListener();
  if (listener == nullptr) [[likely]] {
    return CountLock(kNext(lock, args...));
  }
  if (kBlocking == Blocking::kMaybe) listener->OnLocking(lock, kMode);
  const int error = CountLock(kNext(lock, args...));
  if (error == 0) listener->OnLocked(lock, kMode);
  return error;
}

template <auto& kNext, class Lock>
WEFT_ALWAYS_INLINE int ForwardUnlock(Lock* lock) {
  if (LockListener* listener = GetLockListener()) [[unlikely]] {
    listener->OnUnlocking(lock);
  }
  return CountUnlock(kNext(lock));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists
#define WEFT_LOCK(name, Lock, mode)                                \
  WEFT_WRAPPER(int, name, (Lock * lock)) {                         \
    return ForwardLock<next_##name, mode, Blocking::kMaybe>(lock); \
  }
#define WEFT_TRY_LOCK(name, Lock, mode)                            \
  WEFT_WRAPPER(int, name, (Lock * lock)) {                         \
    return ForwardLock<next_##name, mode, Blocking::kNever>(lock); \
  }
#define WEFT_TIMED_LOCK(name, Lock, mode)                                    \
  WEFT_WRAPPER(int, name, (Lock * lock, const timespec* deadline)) {         \
    return ForwardLock<next_##name, mode, Blocking::kMaybe>(lock, deadline); \
  }
#define WEFT_CLOCK_LOCK(name, Lock, mode)                                             \
  WEFT_WRAPPER(int, name, (Lock * lock, clockid_t clock, const timespec* deadline)) { \
    return ForwardLock<next_##name, mode, Blocking::kMaybe>(lock, clock, deadline);   \
  }
#define WEFT_UNLOCK(name, Lock) \
  WEFT_WRAPPER(int, name, (Lock * lock)) { return ForwardUnlock<next_##name>(lock); }
// NOLINTEND(bugprone-macro-parentheses)

WEFT_LOCK(pthread_mutex_lock, pthread_mutex_t, kExclusive)
WEFT_TRY_LOCK(pthread_mutex_trylock, pthread_mutex_t, kExclusive)
WEFT_TIMED_LOCK(pthread_mutex_timedlock, pthread_mutex_t, kExclusive)
WEFT_CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_t, kExclusive)
WEFT_UNLOCK(pthread_mutex_unlock, pthread_mutex_t)

WEFT_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t, kShared)
WEFT_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t, kExclusive)
WEFT_TRY_LOCK(pthread_rwlock_tryrdlock, pthread_rwlock_t, kShared)
WEFT_TRY_LOCK(pthread_rwlock_trywrlock, pthread_rwlock_t, kExclusive)
WEFT_TIMED_LOCK(pthread_rwlock_timedrdlock, pthread_rwlock_t, kShared)
WEFT_TIMED_LOCK(pthread_rwlock_timedwrlock, pthread_rwlock_t, kExclusive)
WEFT_CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t, kShared)
WEFT_CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t, kExclusive)
WEFT_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t)

WEFT_LOCK(pthread_spin_lock, pthread_spinlock_t, kExclusive)
WEFT_TRY_LOCK(pthread_spin_trylock, pthread_spinlock_t, kExclusive)
WEFT_UNLOCK(pthread_spin_unlock, pthread_spinlock_t)

static_assert(thrd_success == 0);
WEFT_LOCK(mtx_lock, mtx_t, kExclusive)
WEFT_TRY_LOCK(mtx_trylock, mtx_t, kExclusive)
WEFT_TIMED_LOCK(mtx_timedlock, mtx_t, kExclusive)
WEFT_UNLOCK(mtx_unlock, mtx_t)

// exit destroys the thread's thread-locals first. If a static object's destructor then waits, no
// other code may run on this thread.
// The symbol is weak so that a static link with the default wrappers reaches the start-up check.
extern "C" [[gnu::weak]] void weft_wrapper_exit(int status);
WEFT_WRAPPER(void, exit, (int status)) {
  CountLock(0);
  CurrentThread().exiting.store(true, std::memory_order_relaxed);
  next_exit(status);
}

WEFT_WRAPPER(int, ftrylockfile, (std::FILE * file)) { return CountLock(next_ftrylockfile(file)); }
WEFT_WRAPPER(void, flockfile, (std::FILE * file)) {
  next_flockfile(file);
  CountLock(0);
}
WEFT_WRAPPER(void, funlockfile, (std::FILE * file)) {
  next_funlockfile(file);
  CountUnlock(0);
}

}  // namespace weft::internal
