#ifndef WEFT_DEBUG_INTERNAL_DEADLOCK_H_
#define WEFT_DEBUG_INTERNAL_DEADLOCK_H_

namespace weft::internal {

enum class DeadlockStatus {
  // The status cannot change until a goroutine has run.
  kNotDeadlocked,
  // Check again later. The runtime is idle, but a user thread or a periodic task may wake or start
  // a goroutine, or the runtime's state changed during the check.
  kInconclusive,
  // No goroutine can ever run again.
  kDeadlocked,
};

// Like Go's checkdead. Call it on sysmon.
DeadlockStatus CheckForDeadlock();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_DEADLOCK_H_
