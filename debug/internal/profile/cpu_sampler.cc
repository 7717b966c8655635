#include "weft/debug/internal/profile/cpu_sampler.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "absl/base/no_destructor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/page_vector.h"
#include "weft/base/random.h"
#include "weft/base/signal_mask.h"
#include "weft/base/signal_safe_lock.h"
#include "weft/base/spin_lock.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profiling_signal.h"
#include "weft/debug/internal/threads.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal {
namespace {

constinit SignalSafeLock cpu_listeners_lock;
constinit std::array<CpuSampleListener*, 2> cpu_listeners{};  // Guarded by `cpu_listeners_lock`.
constinit std::atomic<int> stack_listener_count{0};

void OnCpuTimer(const ucontext_t& context, int expiry_count) {
  // A machine's current goroutine cannot run elsewhere, even in the middle of a switch.
  const Goroutine* goroutine = CurrentGoroutine();
  const Backtrace stack = stack_listener_count.load(std::memory_order_relaxed) != 0
                              ? Backtrace::SampleInterrupted(goroutine, context)
                              : Backtrace();
  const CpuSample sample = {stack.frames(), GetLabels(goroutine), expiry_count};
  const SignalSafeLockHolder holder(cpu_listeners_lock);
  for (CpuSampleListener* listener : cpu_listeners) {
    if (listener != nullptr) listener->OnSample(sample);
  }
}

void ReplaceCpuListener(const CpuSampleListener* old_listener, CpuSampleListener* new_listener) {
  WithCpuListenersExcluded([&] {
    const auto slot = std::ranges::find(cpu_listeners, old_listener);
    WEFT_CHECK(slot != cpu_listeners.end());
    *slot = new_listener;
  });
}

// Returns the kernel's id for the CPU clock of any thread of this process.
clockid_t GetThreadCpuClock(pid_t thread_id) {
  constexpr std::uint32_t kPerThreadSchedulerClock = 6;
  return static_cast<clockid_t>((~static_cast<std::uint32_t>(thread_id) << 3) |
                                kPerThreadSchedulerClock);
}

// The timers of all threads. Any thread may call any method.
class ThreadTimers {
 public:
  void AddUser() {
    WithLock([&] { ++user_count_; });
  }

  void RemoveUser() {
    WithLock([&] {
      if (--user_count_ == 0) DeleteTimersIf([](pid_t /*thread_id*/) { return true; });
    });
  }

  // Does nothing if the thread has a timer or there is no user. Returns an errno value.
  int AddThread(pid_t thread_id) {
    int error = 0;
    WithLock([&] {
      if (user_count_ != 0 && timers_.Find(thread_id) == nullptr) error = CreateTimer(thread_id);
    });
    return error;
  }

  void RemoveThread(pid_t thread_id) {
    WithLock([&] { DeleteTimer(thread_id); });
  }

  // Returns false if there is no user.
  bool UpdateThreads() {
    bool has_user = false;
    WithLock([&] {
      has_user = user_count_ != 0;
      if (has_user) DeleteTimersIf([](pid_t thread_id) { return !IsThreadAlive(thread_id); });
    });
    if (!has_user) return false;
    if (!ForEachThreadId([&](pid_t thread_id) { AddThread(thread_id); })) {
      PageVector<pid_t> thread_ids;
      ForEachRuntimeThread([&](const RuntimeThread& thread) { thread_ids.push_back(thread.id); });
      for (const pid_t thread_id : thread_ids) AddThread(thread_id);
    }
    return true;
  }

 private:
  struct Timer {
    int id;
    pid_t process_id;  // A forked child does not inherit the timer, and may reuse its id.
  };

  void WithLock(absl::FunctionRef<void()> body) {
    const RawRuntimeScope scope;
    const SpinLockHolder holder(lock_);
    body();
  }

  // The remaining methods require `lock_`.

  int CreateTimer(pid_t thread_id) {
    sigevent event = MakeProfilingTimerEvent(thread_id);
    int id = 0;
    if (syscall(SYS_timer_create, GetThreadCpuClock(thread_id), &event, &id) != 0) return errno;
    timers_[thread_id] = {.id = id, .process_id = getpid()};
    // With a random first expiry, a thread that runs for less than a period is sampled in
    // proportion to its CPU time too.
    const itimerspec schedule = {.it_interval = ToTimespec(kCpuSamplingPeriod),
                                 .it_value = ToTimespec(1 + random_.Uniform(kCpuSamplingPeriod))};
    return syscall(SYS_timer_settime, id, 0, &schedule, nullptr) == 0 ? 0 : errno;
  }

  void DeleteTimer(pid_t thread_id) {
    const Timer* timer = timers_.Find(thread_id);
    if (timer != nullptr && timer->process_id == getpid()) syscall(SYS_timer_delete, timer->id);
    timers_.Erase(thread_id);
  }

  void DeleteTimersIf(absl::FunctionRef<bool(pid_t)> predicate) {
    PageVector<pid_t> thread_ids;
    timers_.ForEach([&](pid_t thread_id, const Timer& /*timer*/) {
      if (predicate(thread_id)) thread_ids.push_back(thread_id);
    });
    for (const pid_t thread_id : thread_ids) DeleteTimer(thread_id);
  }

  SpinLock lock_;
  int user_count_ = 0;
  IdMap<Timer> timers_;  // By thread id.
  Random random_{static_cast<std::uint64_t>(MonotonicNow())};
};

ThreadTimers& GetThreadTimers() {
  static absl::NoDestructor<ThreadTimers> timers;
  return *timers;
}

}  // namespace

absl::Status AddCpuSampleListener(CpuSampleListener& listener) {
  // The unwinder initializes itself on first use, which is not async-signal-safe.
  Backtrace::CaptureCaller(__builtin_return_address(0));
  ClaimProfilingSignal().on_timer.store(&OnCpuTimer);
  if (listener.needs_stacks()) stack_listener_count.fetch_add(1);
  ReplaceCpuListener(nullptr, &listener);
  ThreadTimers& timers = GetThreadTimers();
  timers.AddUser();
  if (const int error = timers.AddThread(gettid())) {
    RemoveCpuSampleListener(listener);
    return absl::ErrnoToStatus(error, "cannot create a timer on a thread's CPU clock");
  }
  timers.UpdateThreads();
  AddPeriodicTask([](Nanos /*now*/) { return GetThreadTimers().UpdateThreads(); });
  return absl::OkStatus();
}

void RemoveCpuSampleListener(CpuSampleListener& listener) {
  GetThreadTimers().RemoveUser();
  ReplaceCpuListener(&listener, nullptr);
  if (listener.needs_stacks()) stack_listener_count.fetch_sub(1);
}

void WithCpuListenersExcluded(absl::FunctionRef<void()> body) {
  const RawRuntimeScope scope;
  const SignalSafeLockHolder holder(cpu_listeners_lock);
  body();
}

void AddMachineToCpuSampler() {
  // A machine inherits the mask of the thread that started the runtime, which may block everything.
  ChangeSignalMask(SIG_UNBLOCK, SignalMask{1} << (kProfilingSignal - 1));
  GetThreadTimers().AddThread(gettid());
}

void RemoveThreadFromCpuSampler() { GetThreadTimers().RemoveThread(gettid()); }

}  // namespace weft::internal
