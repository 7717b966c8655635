#include "weft/preempt/thread_signaler.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "weft/base/errno_saver.h"

namespace weft::internal {
namespace {

// weft's signals carry the address of this variable as their value.
constinit char signal_tag = 0;

}  // namespace

ThreadSignaler::ThreadSignaler() : process_id_(getpid()), thread_id_(gettid()) {
  const ErrnoSaver errno_saver;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kPreemptSignal;
  event.sigev_value.sival_ptr = &signal_tag;
  event._sigev_un._tid = thread_id_;
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer_id_) != 0) {
    timer_id_ = kNoTimer;
  }
}

ThreadSignaler::~ThreadSignaler() {
  if (timer_id_ != kNoTimer && IsInOriginalProcess()) syscall(SYS_timer_delete, timer_id_);
}

void ThreadSignaler::SendNow() const {
  if (!IsInOriginalProcess()) return;
  const ErrnoSaver errno_saver;
  siginfo_t info{};
  info.si_signo = kPreemptSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = process_id_;
  info.si_value.sival_ptr = &signal_tag;
  syscall(SYS_rt_tgsigqueueinfo, process_id_, thread_id_, kPreemptSignal, &info);
}

void ThreadSignaler::SendWhenRunning() const {
  if (timer_id_ == kNoTimer || !IsInOriginalProcess()) return;
  const ErrnoSaver errno_saver;
  const itimerspec one_nanosecond{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 1}};
  syscall(SYS_timer_settime, timer_id_, 0, &one_nanosecond, nullptr);
}

bool ThreadSignaler::IsTagged(const siginfo_t& info) {
  return (info.si_code == SI_QUEUE || info.si_code == SI_TIMER) &&
         info.si_value.sival_ptr == &signal_tag;
}

bool ThreadSignaler::IsAnonymous(const siginfo_t& info) {
  return info.si_code == SI_USER && info.si_pid == 0;
}

bool ThreadSignaler::IsInOriginalProcess() const { return getpid() == process_id_; }

}  // namespace weft::internal
