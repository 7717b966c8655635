// How weft::Main ends the process.

#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_EXIT_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_EXIT_H_

namespace weft::internal {

// Flushes the program's output. The main goroutine calls it while the other goroutines still run,
// because they may hold the locks that it needs.
void FlushOutput();

// Stops every goroutine permanently, then calls std::exit. Call it on a plain thread, after
// BeginShutdown. An exit handler that is blocked by a stopped goroutine is skipped.
[[noreturn]] void StopGoroutinesAndExit(int status);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_EXIT_H_
