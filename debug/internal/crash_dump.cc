#include "weft/debug/internal/crash_dump.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "weft/base/backoff.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/thread_state.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/text_sink.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal {
namespace {

// The crashing thread may hold a lock that the dump needs, so a watchdog ends the process.
constexpr unsigned kWatchdogSeconds = 20;

constinit std::atomic<bool> dumps_enabled{true};
constinit std::atomic<const CrashHooks*> crash_hooks{nullptr};
constinit std::atomic<bool> omit_caller_stack{false};
constinit std::atomic<pid_t> crashing_thread_id{0};
constinit std::atomic<bool> prepares_core_dump{false};

void StartWatchdog() {
  std::signal(SIGALRM, [](int /*signal*/) { _exit(kFatalExitStatus); });
  sigset_t alarm_set;
  sigemptyset(&alarm_set);
  sigaddset(&alarm_set, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm_set, nullptr);
  alarm(kWatchdogSeconds);
}

[[gnu::noinline]] void OnFatalError() {
  crashing_thread_id.store(gettid());
  StartWatchdog();
  const CrashHooks& hooks = *crash_hooks.load();
  hooks.before_dump();
  if (dumps_enabled.load() && IsRuntimeAlive()) PrintCrashDump(__builtin_return_address(0));
  hooks.after_dump();
  alarm(0);
}

void OnSignal(int signal, siginfo_t* info, void* /*context*/) {
  if (IsRuntimeAlive() && crashing_thread_id.load() != gettid()) {
    if (signal == SIGQUIT) FatalWithoutCallerStack("SIGQUIT: quit");
    // A thread in the runtime may hold a lock that PrepareCoreDump needs.
    prepares_core_dump.store(!CurrentThread().in_runtime.load(std::memory_order_relaxed));
    if (info->si_code > 0) {
      ReportFatal("SIG%s: %s at %p", sigabbrev_np(signal), sigdescr_np(signal), info->si_addr);
    } else {
      ReportFatal("SIG%s: %s", sigabbrev_np(signal), sigdescr_np(signal));
    }
  }
  std::signal(signal, SIG_DFL);
  // After a fault, returning repeats the instruction, so the core file shows the original cause.
  // Any other signal has to be raised again.
  if (info->si_code <= 0 || info->si_code == SI_KERNEL) std::raise(signal);
}

void ReplaceDefaultAction(int signal) {
  struct sigaction action{};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = &OnSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void InstallCrashHandlers(bool enable_dumps, const CrashHooks& hooks) {
  crash_hooks.store(&hooks);
  dumps_enabled.store(enable_dumps);
  SetFatalHook(&OnFatalError);
  if (!enable_dumps) return;
  for (const int signal : {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    ReplaceDefaultAction(signal);
  }
}

void PrintCrashDump(const void* return_address) {
  const ErrnoSaver errno_saver;
  const RawRuntimeScope scope;
  const Backtrace caller_stack = Backtrace::CaptureCaller(return_address);
  // The world stays stopped while the dump is printed, so that the program corrupts no more state
  // and a core file matches the dump.
  BestEffortWorldStop stop(StopMode::kCrashing);
  WriteToStandardError("\n");
  // The caller's stack matters most, and the snapshot of the others may run out of memory, so it is
  // printed first.
  if (const Goroutine* self = CurrentGoroutine()) {
    GoroutineSnapshot caller;
    caller.AddCaller(*self, caller_stack);
    PrintSnapshot(WriteToStandardError, caller);
  } else if (!omit_caller_stack.load()) {
    PrintFormatted(WriteToStandardError, "thread %d, not in a goroutine\n", gettid());
    PrintBacktrace(WriteToStandardError, caller_stack);
    WriteToStandardError("\n");
  }
  GoroutineSnapshot others;
  others.AddOtherGoroutines(stop);
  PrintSnapshot(WriteToStandardError, others);
  if (prepares_core_dump.load()) PrepareCoreDump();
}

void FatalWithoutCallerStack(const char* message) {
  omit_caller_stack.store(true);
  Fatal("%s", message);
}

void WaitForCrashingThread() {
  const pid_t thread_id = crashing_thread_id.load();
  if (thread_id == 0 || thread_id == gettid()) return;
  PollUntil(MonotonicNow() + (kWatchdogSeconds * kSecond), [] { return false; });
}

}  // namespace weft::internal
