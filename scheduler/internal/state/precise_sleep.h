#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PRECISE_SLEEP_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PRECISE_SLEEP_H_

#include <sys/prctl.h>

namespace weft::internal {

// Removes the calling thread's timer slack for a scope. By default the kernel lets a timed sleep
// end 50 us late. Child processes inherit the setting, so no goroutine may run inside the scope.
class ScopedPreciseSleep {
 public:
  ScopedPreciseSleep() { prctl(PR_SET_TIMERSLACK, 1); }
  ScopedPreciseSleep(const ScopedPreciseSleep&) = delete;
  ScopedPreciseSleep& operator=(const ScopedPreciseSleep&) = delete;
  ~ScopedPreciseSleep() { prctl(PR_SET_TIMERSLACK, 0); }  // 0 restores the default.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PRECISE_SLEEP_H_
