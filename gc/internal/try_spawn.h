#ifndef WEFT_GC_INTERNAL_TRY_SPAWN_H_
#define WEFT_GC_INTERNAL_TRY_SPAWN_H_

#include <optional>
#include <string_view>

#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"

namespace weft::internal::heap {

// Starts `count` goroutines that run `function`. Returns false if no runtime is alive, in which
// case weft::Go would report a fatal error.
template <class F>
bool TrySpawnGoroutines(std::string_view name, int count, const F& function) {
  // On a plain thread, the lock prevents the runtime from ending during the call.
  std::optional<StopTheWorldLock> lock;
  if (CurrentGoroutine() == nullptr) lock.emplace(StopMode::kAnywhere);
  if (!IsRuntimeAlive()) return false;
  for (int i = 0; i < count; ++i) Go({.name = name, .priority = Priority::kNormal}, function);
  return true;
}

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_TRY_SPAWN_H_
