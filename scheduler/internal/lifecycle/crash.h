#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CRASH_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CRASH_H_

namespace weft::internal {

// Makes the report of a stack overflow or an uncaught exception name the goroutine.
void InstallCrashReports();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CRASH_H_
