#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_LEAK_CHECK_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_LEAK_CHECK_H_

namespace weft::internal {

// Call this as the process ends. LeakSanitizer scans only running stacks, so this registers what
// the other goroutines point to. If a runtime is alive, it also runs the check now, with the world
// stopped. It does nothing without LeakSanitizer.
void PrepareLeakCheck();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_LEAK_CHECK_H_
