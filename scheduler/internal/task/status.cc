#include "weft/scheduler/internal/task/status.h"

namespace weft::internal {

const char* ToString(Status status) {
  switch (status) {
    case Status::kDead:
      return "dead";
    case Status::kIdle:
      return "idle";
    case Status::kRunnable:
      return "runnable";
    case Status::kRunning:
      return "running";
    case Status::kSyscall:
      return "syscall";
    case Status::kWaiting:
      return "waiting";
    case Status::kPreempted:
      return "preempted";
    case Status::kCopyStack:
      return "copystack";
  }
  return "?";
}

const char* ToString(WaitReason reason) {
  switch (reason) {
    case WaitReason::kChanReceive:
      return "chan receive";
    case WaitReason::kChanSend:
      return "chan send";
    case WaitReason::kChanReceiveNil:
      return "chan receive (nil chan)";
    case WaitReason::kChanSendNil:
      return "chan send (nil chan)";
    case WaitReason::kSelect:
      return "select";
    case WaitReason::kSelectNoCases:
      return "select (no cases)";
    case WaitReason::kSleep:
      return "sleep";
    case WaitReason::kMutexLock:
      return "sync.Mutex.Lock";
    case WaitReason::kRWMutexLock:
      return "sync.RWMutex.Lock";
    case WaitReason::kRWMutexRLock:
      return "sync.RWMutex.RLock";
    case WaitReason::kCondWait:
      return "sync.Cond.Wait";
    case WaitReason::kWaitGroupWait:
      return "sync.WaitGroup.Wait";
    case WaitReason::kSemacquire:
      return "semacquire";
    case WaitReason::kIoWait:
      return "IO wait";
    case WaitReason::kGcWorkerIdle:
      return "GC worker (idle)";
    case WaitReason::kGcCycleWait:
      return "wait for GC cycle";
    case WaitReason::kFinalizerWait:
      return "finalizer wait";
    case WaitReason::kParked:
      return "parked";
    case WaitReason::kChanTransfer:
      return "chan transfer";
  }
  return "?";
}

bool IsLegalTransition(Status from, Status to) {
  using enum Status;
  switch (from) {
    case kDead:
      return to == kIdle;
    case kIdle:
      return to == kRunnable || to == kDead;
    case kRunnable:
      return to == kRunning || to == kCopyStack;
    case kRunning:
      return to != kIdle && to != kRunning && to != kCopyStack;
    case kSyscall:
      return to == kRunning || to == kPreempted;
    case kWaiting:
      return to == kRunnable || to == kRunning;
    case kPreempted:
      return to == kRunning;
    case kCopyStack:
      return to == kRunnable;
  }
  return false;
}

}  // namespace weft::internal
