#include "weft/debug/internal/profiling_signal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "weft/base/errno_saver.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_chain.h"

namespace weft::internal {
namespace {

// Its address is the tag.
constinit ProfilingSignalHandlers profiling_handlers;

void OnProfilingSignal(int signal, siginfo_t* info, void* context) {
  const ScopedTsanIgnoreAccesses tsan_ignore;
  const ErrnoSaver errno_saver;
  const auto on_signal = profiling_handlers.on_signal.load();
  const bool is_tagged = (info->si_code == SI_TIMER || info->si_code == SI_QUEUE) &&
                         info->si_value.sival_ptr == &profiling_handlers;
  // At RLIMIT_SIGPENDING, the kernel delivers SendProfilingSignal without its sender and tag.
  const bool may_have_lost_tag =
      on_signal != nullptr && info->si_code == SI_USER && info->si_pid == 0;
  if (!is_tagged && !may_have_lost_tag) {
    ForwardSignal(signal, info, context);
  } else if (const auto on_timer = profiling_handlers.on_timer.load();
             on_timer != nullptr && info->si_code == SI_TIMER) {
    on_timer(*static_cast<const ucontext_t*>(context), 1 + info->si_overrun);
  }
  if (on_signal != nullptr) on_signal();
}

}  // namespace

ProfilingSignalHandlers& ClaimProfilingSignal() {
  ClaimSignal(kProfilingSignal, &OnProfilingSignal);
  return profiling_handlers;
}

void SendProfilingSignal(pid_t thread_id) {
  siginfo_t info{};
  info.si_signo = kProfilingSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_value.sival_ptr = &profiling_handlers;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id, kProfilingSignal, &info);
}

sigevent MakeProfilingTimerEvent(pid_t thread_id) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kProfilingSignal;
  event.sigev_value.sival_ptr = &profiling_handlers;
  event._sigev_un._tid = thread_id;
  return event;
}

}  // namespace weft::internal
