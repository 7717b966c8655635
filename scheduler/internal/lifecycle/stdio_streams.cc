#include "weft/scheduler/internal/lifecycle/stdio_streams.h"

#include <poll.h>
#include <stdio_ext.h>

#include <cstdio>

#include "absl/functional/function_ref.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/interposed.h"

namespace weft::internal {

// glibc's list of open streams, which it exports but does not declare.
void LockStreamList() asm("_IO_list_lock");
void UnlockStreamList() asm("_IO_list_unlock");
void* GetStreamListBegin() asm("_IO_iter_begin");
void* GetStreamListEnd() asm("_IO_iter_end");
void* GetNextStream(void* iterator) asm("_IO_iter_next");
std::FILE* GetStream(void* iterator) asm("_IO_iter_file");

namespace {

constexpr Nanos kStreamLockTimeout = 100 * kMillisecond;

// Only plain threads can release a lock once the goroutines are stopped. A goroutine that is
// reading a stream delays the exit by this long.
constexpr Nanos kStoppedStreamLockTimeout = 10 * kMillisecond;

void ForEachStream(absl::FunctionRef<void(std::FILE*)> visit) {
  LockStreamList();
  for (void* iterator = GetStreamListBegin(); iterator != GetStreamListEnd();
       iterator = GetNextStream(iterator)) {
    visit(GetStream(iterator));
  }
  UnlockStreamList();
}

bool TryLockStream(std::FILE* stream, Nanos timeout) {
  return PollUntil(MonotonicNow() + timeout, [&] { return ftrylockfile(stream) == 0; });
}

bool IsWriteBlocked(std::FILE* stream) {
  pollfd file = {.fd = fileno_unlocked(stream), .events = POLLOUT, .revents = 0};
  return file.fd >= 0 && poll(&file, 1, 0) == 0;
}

}  // namespace

void FlushWrittenStreams() {
  ForEachStream([](std::FILE* stream) {
    if (__fpending(stream) == 0) return;
    const bool uses_lock = __fsetlocking(stream, FSETLOCKING_QUERY) == FSETLOCKING_INTERNAL;
    bool is_locked = false;
    // A holder that is blocked in a write is writing the same bytes, and will unlock the stream.
    do {
      is_locked = uses_lock && TryLockStream(stream, kStreamLockTimeout);
    } while (uses_lock && !is_locked && IsWriteBlocked(stream));
    fflush_unlocked(stream);
    if (is_locked) funlockfile(stream);
  });
}

void DisableHeldStreamLocks() {
  ForEachStream([](std::FILE* stream) {
    if (TryLockStream(stream, kStoppedStreamLockTimeout)) return funlockfile(stream);
    // A holder that was stopped in a write may have written part of the buffer already.
    if (__fpending(stream) > 0 && IsWriteBlocked(stream)) __fpurge(stream);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
  });
}

}  // namespace weft::internal
