// The entry points of a library that uses weft. The tests link the same object in several ways.
#ifndef WEFT_TESTS_LINKING_CHECKS_H_
#define WEFT_TESTS_LINKING_CHECKS_H_

#pragma GCC visibility push(default)
extern "C" {

// Checks the behavior that depends on the libc wrappers and on weft's signal handlers. A failure
// aborts the process.
void RunChecks();

// Checks that goroutines that wait between `lock` and `unlock`, which operate on one recursive
// mutex, exclude each other.
void CheckMutualExclusion(void (*lock)(), void (*unlock)());

void StartSleepingGoroutine();
int CountGoroutines();
void OverflowGoroutineStack();

}  // extern "C"
#pragma GCC visibility pop

#endif  // WEFT_TESTS_LINKING_CHECKS_H_
