// Starting and ending the runtime. One runtime is alive at a time; a second is a fatal error.

#ifndef WEFT_SCHEDULER_RUNTIME_H_
#define WEFT_SCHEDULER_RUNTIME_H_

#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/captured_result.h"
#include "weft/scheduler/options.h"  // IWYU pragma: export

namespace weft {
namespace internal {

class RuntimeThreads;

// Runs `main` as the first goroutine of a new runtime, then ends that runtime.
void RunMain(const Options& options, absl::FunctionRef<void()> main);

// Runs `main` in the same way, then ends the process with its result.
[[noreturn]] void RunMainAndExit(const Options& options, absl::FunctionRef<int()> main);

}  // namespace internal

// Runs `main` as a goroutine. When it returns, stops all other goroutines without unwinding them,
// and calls std::exit with its result (0 if void). Exit handlers and static destructors then run on
// the calling thread. One that waits for a stopped goroutine is skipped, with a warning.
template <class F>
[[noreturn]] void Main(const Options& options, F main) {
  internal::RunMainAndExit(options, [&main]() -> int {
    if constexpr (std::is_void_v<std::invoke_result_t<F&>>) {
      main();
      return 0;
    } else {
      return main();
    }
  });
}
template <class F>
[[noreturn]] void Main(F main) {
  Main(Options{}, std::move(main));
}

// Like Main, but returns the result of `main` or rethrows its exception, and may be called again.
//
// Once `main` returns, each goroutine that is on a thread continues to its next wait, because it
// may hold a lock. Then all goroutines are abandoned: they are not unwound, and their stacks
// remain. If one has not reached a wait after ten seconds, the process ends with a report.
template <class F>
std::invoke_result_t<F&> Run(const Options& options, F main) {
  internal::CapturedResult<std::invoke_result_t<F&>> result;
  internal::RunMain(options, [&] { result.Capture(main); });
  return result.Take();
}
template <class F>
std::invoke_result_t<F&> Run(F main) {
  return Run(Options{}, std::move(main));
}

// A runtime for a program that owns its threads: while it exists, any thread may call Go. It ends
// as Run does, so destroy it on a plain thread.
class Runtime {
 public:
  explicit Runtime(const Options& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

 private:
  // It is not a unique_ptr, because exit() on a goroutine must leave the threads running.
  internal::RuntimeThreads* const threads_;
};

// For a library that cannot know whether its program has a runtime. If one is alive, it does
// nothing and ignores `options`. Otherwise it starts one that lasts until the process ends, after
// which Main, Run and Runtime are fatal errors. Any thread may call it, and it takes no lock while
// a runtime is running. The program's own runtime may end, so call it at each entry point.
void EnsureRuntime(const Options& options = {});

}  // namespace weft

#endif  // WEFT_SCHEDULER_RUNTIME_H_
