// Go's procresize: adding and removing processors. One thread at a time may call these, inside the
// runtime: sysmon, or a thread that has stopped the world or has not yet started it.

#ifndef WEFT_SCHEDULER_INTERNAL_SAFEPOINT_RESIZE_H_
#define WEFT_SCHEDULER_INTERNAL_SAFEPOINT_RESIZE_H_

namespace weft::internal {

void AddIdleProcessor();

// Removes the last processor if it is idle, and returns whether it was.
bool TryRemoveIdleProcessor();

// Adds and removes processors, idle or not, until there are `procs`. The world must be stopped.
void ResizeProcessors(int procs);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_SAFEPOINT_RESIZE_H_
