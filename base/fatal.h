// Error reports that need neither malloc nor a lock, so they work inside the runtime and in signal
// handlers.
#ifndef WEFT_BASE_FATAL_H_
#define WEFT_BASE_FATAL_H_

#include "weft/base/platform.h"

namespace weft::internal {

inline constexpr int kFatalExitStatus = 2;  // Go uses the same status.

// Reports misuse of weft or resource exhaustion: prints "weft: fatal error: ..." and exits with
// kFatalExitStatus.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void Fatal(const char* format, ...);

// Prints the same report as Fatal, but returns. The caller must terminate the process.
[[gnu::cold, gnu::format(printf, 1, 2)]] void ReportFatal(const char* format, ...);

// Reports a violated invariant of weft, and aborts so that a core file is written.
[[noreturn, gnu::cold]] void ReportCheckFailure(const char* condition, const char* file, int line);

// Prints "weft: ..." as one line on standard error.
[[gnu::cold, gnu::format(printf, 1, 2)]] void Warn(const char* format, ...);

// Sets a function that describes the program's state. It runs once, after the message of the first
// fatal error or check failure.
void SetFatalHook(void (*hook)());

}  // namespace weft::internal

#define WEFT_CHECK(condition)                        \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? static_cast<void>(0)                        \
       : ::weft::internal::ReportCheckFailure(#condition, __FILE__, __LINE__))

// Like WEFT_CHECK, but disabled under `-c opt`.
#define WEFT_DCHECK(condition) WEFT_CHECK(!::weft::internal::kDebugChecks || (condition))

#endif  // WEFT_BASE_FATAL_H_
