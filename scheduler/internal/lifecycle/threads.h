#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_THREADS_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_THREADS_H_

#include <pthread.h>

#include <atomic>
#include <csignal>

#include "weft/scheduler/internal/lifecycle/machine_threads.h"
#include "weft/scheduler/internal/monitor/scavenger.h"
#include "weft/scheduler/internal/monitor/sysmon.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

// The threads of one runtime: the machines, sysmon, the scavenger, and the thread factory, which
// creates and joins machines. The destructor joins the machines, which must have been told to exit.
class RuntimeThreads {
 public:
  // `caller_waits` is true if the calling thread will only wait for the runtime to end.
  RuntimeThreads(Scheduler& scheduler, bool caller_waits);
  RuntimeThreads(const RuntimeThreads&) = delete;
  RuntimeThreads& operator=(const RuntimeThreads&) = delete;

  // Stops and joins every thread except the machines.
  void StopHelpers();

 private:
  void RunThreadFactory();

  Scheduler& scheduler_;
  std::atomic<bool> stop_requested_{false};
  Scavenger scavenger_;
  Sysmon sysmon_;
  pthread_t sysmon_thread_{};
  pthread_t scavenger_thread_{};
  pthread_t factory_thread_{};
  MachineThreads machine_threads_;  // Belongs to the thread factory while that runs.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_THREADS_H_
