// The states of a goroutine, and the reasons for which it waits.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_STATUS_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_STATUS_H_

#include <cstdint>

namespace weft::internal {

enum class Status : std::uint8_t {
  kDead,       // On a free list.
  kIdle,       // Allocated and not yet started.
  kRunnable,   // In a run queue.
  kRunning,    // On a thread, whose lease may just have been revoked.
  kSyscall,    // On a thread that is blocked and has no processor.
  kWaiting,    // Parked, or about to park.
  kPreempted,  // In a run queue, and still on its thread.
  kCopyStack,  // Its stack is being unpacked.
};

enum class WaitReason : std::uint8_t {
  kChanReceive,
  kChanSend,
  kChanReceiveNil,
  kChanSendNil,
  kSelect,
  kSelectNoCases,
  kSleep,
  kMutexLock,
  kRWMutexLock,
  kRWMutexRLock,
  kCondWait,
  kWaitGroupWait,
  kSemacquire,
  kIoWait,
  kGcWorkerIdle,
  kGcCycleWait,
  kFinalizerWait,
  kParked,
  kChanTransfer,
};

// Returns the name that dumps show. It is Go's name where Go has one.
const char* ToString(Status status);
const char* ToString(WaitReason reason);

bool IsLegalTransition(Status from, Status to);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_STATUS_H_
