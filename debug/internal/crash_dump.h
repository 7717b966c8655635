// Prints a goroutine dump when the process crashes.

#ifndef WEFT_DEBUG_INTERNAL_CRASH_DUMP_H_
#define WEFT_DEBUG_INTERNAL_CRASH_DUMP_H_

namespace weft::internal {

// Called at a fatal error, perhaps in a signal handler, whether or not a dump is printed.
struct CrashHooks {
  void (*before_dump)();
  void (*after_dump)();
};

// Makes fatal errors print a dump. SIGQUIT and the crash signals do so too, unless the program has
// changed their default actions. If `enable_dumps` is false, a fatal error prints only its message.
// `hooks` must never be destroyed.
void InstallCrashHandlers(bool enable_dumps, const CrashHooks& hooks);

// Writes the caller's stack, starting at the frame that contains `return_address`, and then the
// stacks of all other goroutines to standard error.
void PrintCrashDump(const void* return_address);

// Calls Fatal for an error that the calling plain thread did not cause, so the dump omits its
// stack.
[[noreturn]] void FatalWithoutCallerStack(const char* message);

// If another thread is reporting a fatal error, blocks until that thread ends the process or its
// watchdog period has passed. This keeps a normal exit from truncating the report.
void WaitForCrashingThread();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_CRASH_DUMP_H_
