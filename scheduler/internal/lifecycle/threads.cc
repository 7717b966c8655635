#include "weft/scheduler/internal/lifecycle/threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/process_limits.h"
#include "weft/base/start_thread.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/monitor/scavenger.h"
#include "weft/scheduler/internal/monitor/sysmon.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/precise_sleep.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

constexpr int kHelperThreadCount = 3;

// Since Linux 6.12, a thread that requests a short time slice runs as soon as it wakes, even on a
// busy CPU. Older kernels ignore the request.
void RequestShortKernelSlice() {
  // systemd's SystemCallFilter=~@resources kills a process that calls sched_setattr.
  if (HasSeccompFilter()) return;
  struct {  // sched_attr, which glibc declares only from version 2.41.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = 100 * kMicrosecond;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// Names the calling thread, and reports it to the observer, for a scope.
class ScopedHelperThread {
 public:
  [[gnu::always_inline]] explicit ScopedHelperThread(const char* name) {
    SetThreadName(name);
    observer.on_thread_start(/*is_machine=*/false, __builtin_frame_address(0));
  }
  ScopedHelperThread(const ScopedHelperThread&) = delete;
  ScopedHelperThread& operator=(const ScopedHelperThread&) = delete;
  ~ScopedHelperThread() { observer.on_thread_exit(); }
};

void CheckStarted(int error) {
  if (error == 0) return;
  Fatal(
      "cannot start the runtime's threads: %s; check ulimit -u, the cgroup's pids.max, and the "
      "memory %s",
      strerrordesc_np(error), DescribeMemoryLimits().data());
}

}  // namespace

RuntimeThreads::RuntimeThreads(Scheduler& scheduler, bool caller_waits)
    : scheduler_(scheduler),
      sysmon_(scheduler, scavenger_),
      machine_threads_(scheduler.idle.thread_factory_note()) {
  scheduler_.passive_thread_count.store(kHelperThreadCount + (caller_waits ? 1 : 0));
  WEFT_CHECK(IdleSet::Locked(scheduler_.idle).BeginMachineCreation());
  CheckStarted(machine_threads_.Create());

  CheckStarted(StartHelperThread<[](RuntimeThreads& self) {
    const ScopedHelperThread helper("weft-factory");
    self.RunThreadFactory();
  }>(factory_thread_, *this));
  CheckStarted(StartHelperThread<[](Sysmon& sysmon) {
    const ScopedHelperThread helper("weft-sysmon");
    const ScopedPreciseSleep precise_sleep;
    RequestShortKernelSlice();
    sysmon.Run();
  }>(sysmon_thread_, sysmon_));
  CheckStarted(StartHelperThread<[](Scavenger& scavenger) {
    const ScopedHelperThread helper("weft-scavenger");
    scavenger.Run();
  }>(scavenger_thread_, scavenger_));
}

void RuntimeThreads::StopHelpers() {
  stop_requested_.store(true);
  scheduler_.idle.thread_factory_note().Wake();
  sysmon_.Stop();
  scavenger_.Stop();
  for (const pthread_t thread : {factory_thread_, sysmon_thread_, scavenger_thread_}) {
    pthread_join(thread, nullptr);
  }
  // A machine that is still starting must be in the IdleSet before it can be told to exit.
  PollUntil(kNever, [&] { return !scheduler_.idle.has_starting_machine(); });
}

void RuntimeThreads::RunThreadFactory() {
  IdleSet& idle = scheduler_.idle;
  while (!stop_requested_.load()) {
    Nanos retry_time = kNever;
    if (IdleSet::Locked(idle).BeginMachineCreation()) {
      if (machine_threads_.Create() == 0) continue;
      IdleSet::Locked(idle).CancelMachine();
      if (idle.has_thread_shortage() || !idle.has_available_machine()) {
        retry_time = MonotonicNow() + kThreadCreationRetryDelay;
      }
    }
    if (machine_threads_.JoinExited()) retry_time = MonotonicNow() + kMillisecond;
    idle.thread_factory_note().Sleep(retry_time);
  }
}

}  // namespace weft::internal
