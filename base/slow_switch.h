// Process-wide reasons for a scheduler to take its slow path whenever a task waits. A reason is
// never withdrawn, and a program that has none pays one load.

#ifndef WEFT_BASE_SLOW_SWITCH_H_
#define WEFT_BASE_SLOW_SWITCH_H_

#include <atomic>
#include <cstdint>

#include "weft/base/platform.h"

namespace weft::internal {

// A shared object that knows nothing about tasks may call back into the program.
inline constexpr std::uint32_t kForeignCallbacks = 1U << 0;
// The program has named a thread-local variable that must follow its task.
inline constexpr std::uint32_t kMigratingThreadLocals = 1U << 1;

// Accesses are relaxed. Whatever gives a task access to the cause also orders it after the store.
extern constinit std::atomic<std::uint32_t> slow_switch_reasons;

inline void EnableSlowSwitch(std::uint32_t reason) {
  slow_switch_reasons.fetch_or(reason, std::memory_order_relaxed);
}

WEFT_ALWAYS_INLINE std::uint32_t GetSlowSwitchReasons() {
  return slow_switch_reasons.load(std::memory_order_relaxed);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_SLOW_SWITCH_H_
