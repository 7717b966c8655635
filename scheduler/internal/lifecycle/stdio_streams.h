// Keeps glibc's streams usable at exit, when a goroutine that holds a stream's lock may never run
// again.

#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STDIO_STREAMS_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STDIO_STREAMS_H_

namespace weft::internal {

// Flushes each stream that has unwritten output. Unlike fflush(nullptr), it does not wait for a
// stream's lock unless the holder is blocked in a write.
void FlushWrittenStreams();

// Turns off locking on each stream whose lock stays held. Call it once the goroutines are stopped.
void DisableHeldStreamLocks();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STDIO_STREAMS_H_
