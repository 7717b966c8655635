// Starting a goroutine that a WaitGroup or a Group waits for.

#ifndef WEFT_SYNC_INTERNAL_SPAWN_WITH_EPILOGUE_H_
#define WEFT_SYNC_INTERNAL_SPAWN_WITH_EPILOGUE_H_

#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/scheduler/go_options.h"

namespace weft::internal {

// Starts a goroutine that runs `f`, destroys it, and only then calls `epilogue(is_called)`, because
// the captures of `f` may refer to objects that the waiter is about to destroy. The goroutine
// accesses `owner`, which is its join key, until `epilogue` returns.
//
// If the goroutine cannot be started, this calls `epilogue` itself. If `f` throws, `epilogue` is
// never called, so that the waiter cannot end the process before the exception is reported.
template <class F, class Epilogue>
WEFT_ALWAYS_INLINE void SpawnWithEpilogue(const void* owner, const GoOptions* options, F& f,
                                          Epilogue epilogue) {
  static_assert(std::is_invocable_v<F&>, "a goroutine's function takes no arguments");
  absl::Cleanup cleanup = [&] { epilogue(/*is_called=*/false); };
  ClosureWithEpilogue<F, Epilogue> closure{std::move(f), epilogue};
  Spawn(options, closure, owner);
  std::move(cleanup).Cancel();
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_SPAWN_WITH_EPILOGUE_H_
