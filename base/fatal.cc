#include "weft/base/fatal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal_note.h"
#include "weft/base/thread_state.h"

namespace weft::internal {
namespace {

// Maximum time that a second failing thread waits for the first one's report before it terminates
// the process itself.
constexpr Nanos kReportTimeout = 10 * kSecond;

constinit std::atomic<void (*)()> fatal_hook{nullptr};
constinit std::atomic<const char*> fatal_note{nullptr};
constinit std::atomic<pid_t> reporting_thread_id{0};

void PrintLine(const char* prefix, const char* format, va_list arguments) {
  std::array<char, 1024> line;
  std::size_t size = std::snprintf(line.data(), line.size(), "weft: %s", prefix);
  size += std::vsnprintf(&line[size], line.size() - size, format, arguments);
  size = std::min(size, line.size() - 1);
  line[size++] = '\n';
  syscall(SYS_write, STDERR_FILENO, line.data(), size);
}

// Prevents preemption of this thread, and flushes the program's buffered output.
void PrepareToReport() {
  CurrentThread().EnterRuntime();
  if (ftrylockfile(stdout) == 0) {
    std::fflush(stdout);
    funlockfile(stdout);
  }
}

void RunHookOnce() {
  PrintFatalNote();
  pid_t first_thread_id = 0;
  if (reporting_thread_id.compare_exchange_strong(first_thread_id, gettid())) {
    if (auto* hook = fatal_hook.load()) hook();
  } else if (first_thread_id != gettid()) {
    PollUntil(MonotonicNow() + kReportTimeout, [] { return false; });
  }
}

void PrintFatalReport(const char* format, va_list arguments) {
  PrepareToReport();
  PrintLine("fatal error: ", format, arguments);
  RunHookOnce();
}

}  // namespace

void Fatal(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  PrintFatalReport(format, arguments);
  va_end(arguments);
  // This avoids _exit, whose sanitizer interceptor reports an error for a thread inside the
  // runtime.
  for (;;) syscall(SYS_exit_group, kFatalExitStatus);
}

void ReportFatal(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  PrintFatalReport(format, arguments);
  va_end(arguments);
}

void ReportCheckFailure(const char* condition, const char* file, int line) {
  PrepareToReport();
  Warn("internal error: `%s` does not hold at %s:%d", condition, file, line);
  RunHookOnce();
  std::abort();
}

void Warn(const char* format, ...) {
  const ErrnoSaver errno_saver;
  va_list arguments;
  va_start(arguments, format);
  PrintLine("", format, arguments);
  va_end(arguments);
}

void SetFatalHook(void (*hook)()) { fatal_hook.store(hook); }

void SetFatalNote(const char* note) { fatal_note.store(note); }

void PrintFatalNote() {
  if (const char* note = fatal_note.exchange(nullptr)) Warn("%s", note);
}

}  // namespace weft::internal
