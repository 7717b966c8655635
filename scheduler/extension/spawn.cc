#include "weft/scheduler/extension/spawn.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/lifecycle/settings.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/options.h"

namespace weft::internal {

void ApplyOptions(Goroutine& goroutine, const GoOptions& options) {
  const ScopedTsanIgnoreAccesses tsan_ignore;  // The goroutine record is reused.
  goroutine.hint = options.hint;
  if (options.priority > Priority::kBackground) {
    Fatal("GoOptions::priority is %d; it must be an enumerator of weft::Priority",
          std::to_underlying(options.priority));
  }
  if (Policy::kUsesLevels && options.priority != Priority::kInherit) {
    goroutine.SetLevel(MakeLevel(options.priority, RunClass::kReady));
  }
  goroutine.private_stack = options.private_stack;
  const std::size_t default_limit = GetScheduler().options.stack_limit;
  goroutine.has_private_limit = options.private_stack && options.stack_limit == 0 &&
                                !options.pin_thread && default_limit == Options{}.stack_limit;
  if (options.name.empty() && options.stack_limit == 0 && !options.pin_thread) return;
  if (options.stack_limit != 0) CheckStackLimit("GoOptions::stack_limit", options.stack_limit);
  GoroutineColdData& cold_data = GetOrCreateColdData(goroutine);
  cold_data.name = options.name;
  cold_data.pin_thread = options.pin_thread;
  cold_data.stack_limit = options.stack_limit == 0 && options.pin_thread
                              ? std::max(default_limit, kThreadStackLimit)
                              : options.stack_limit;
}

}  // namespace weft::internal
