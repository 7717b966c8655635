#include "weft/testing/internal/libc_call_checker.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/go.h"

namespace weft::internal {
namespace {

// Printing, and I/O on the regular files that logs and symbolizers use, neither waits nor depends
// on timing.
bool IsDeterministicCall(const WrappedCall& call) {
  const std::string_view name = call.name;
  const bool is_write = name == "write" || name == "writev";
  const bool is_read = name == "read" || name == "readv" || name == "__read_chk";
  if (is_write && (call.descriptor == STDOUT_FILENO || call.descriptor == STDERR_FILENO)) {
    return true;
  }
  const ErrnoSaver errno_saver;
  struct stat file_status{};
  return (is_write || is_read) &&
         (fstat(call.descriptor, &file_status) != 0 || S_ISREG(file_status.st_mode));
}

}  // namespace

LibcCallChecker::LibcCallChecker() {
  SetCallListener(this);
  SetLockListener(this);
}

LibcCallChecker::~LibcCallChecker() {
  SetCallListener(nullptr);
  SetLockListener(nullptr);
}

void LibcCallChecker::OnWrappedCall(CallSite& /*site*/, absl::FunctionRef<void()> call) {
  const WrappedCall wrapped = CurrentWrappedCall();
  if (std::string_view(wrapped.name).ends_with("sleep")) {
    Fatal("%s was called in a simulation, where time is virtual; use weft::Sleep", wrapped.name);
  }
  if (!IsDeterministicCall(wrapped)) CheckNotSimulated(wrapped.name);
  call();
}

void LibcCallChecker::OnLocking(const volatile void* lock, Mode mode) {
  const ScopedTsanIgnoreAccesses tsan_ignore;
  for (const HeldLock& held_lock : held_locks_) {
    if (held_lock.lock != lock || held_lock.goroutine_id == GoroutineId()) continue;
    if (held_lock.mode == Mode::kShared && mode == Mode::kShared) continue;
    Fatal(
        "goroutine %lu needs a std::mutex or other lock of libc's that goroutine %lu holds across "
        "a wait, which would block the simulation's only thread; use weft::Mutex",
        GoroutineId(), held_lock.goroutine_id);
  }
}

void LibcCallChecker::OnLocked(const volatile void* lock, Mode mode) {
  const ScopedTsanIgnoreAccesses tsan_ignore;
  // All goroutines share one thread, so a recursive mutex treats each of them as its owner.
  OnLocking(lock, mode);
  held_locks_.push_back({.lock = lock, .goroutine_id = GoroutineId(), .mode = mode});
}

void LibcCallChecker::OnUnlocking(const volatile void* lock) {
  const ScopedTsanIgnoreAccesses tsan_ignore;
  auto found = std::ranges::find_if(held_locks_, [lock](const HeldLock& held_lock) {
    return held_lock.lock == lock && held_lock.goroutine_id == GoroutineId();
  });
  // Some programs unlock a lock that another goroutine acquired.
  if (found == held_locks_.end()) found = std::ranges::find(held_locks_, lock, &HeldLock::lock);
  if (found != held_locks_.end()) held_locks_.erase(found);
}

}  // namespace weft::internal
