// Reclaims stack memory from goroutines that wait for a long time, at no cost to a context switch.
//
// The scavenger scans the goroutine records and timestamps each wait that it sees for the first
// time. Once a wait has lasted, it suspends the goroutine, and packs its stack if that is allowed
// or else shrinks it. Less often, it also shrinks the stacks of goroutines in short waits. A packed
// goroutine has the flag kPacked, so it is resumed from g0, which unpacks it.

#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_RECLAIM_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_RECLAIM_H_

#include "weft/base/clock.h"

namespace weft::internal {

// A periodic task of the scavenger.
bool ReclaimParkedStacks(Nanos now);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_RECLAIM_H_
