#include "weft/process/internal/child.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>
#include <optional>

#include "absl/strings/str_cat.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/time.h"
#include "weft/net/wait_fd.h"

namespace weft::internal {
namespace {

ChildExit DecodeWaitStatus(int wait_status, const absl::Status& kill_reason) {
  if (WIFEXITED(wait_status)) {
    const int code = WEXITSTATUS(wait_status);
    return {.status = code == 0 ? absl::OkStatus()
                                : absl::UnknownError(absl::StrCat("exited with code ", code)),
            .code = code};
  }
  const int signal = WTERMSIG(wait_status);
  if (signal == SIGKILL && !kill_reason.ok()) return {.status = kill_reason, .signal = signal};
  const char* const name = sigabbrev_np(signal);  // Null for a real-time signal.
  return {.status = absl::UnknownError(name != nullptr ? absl::StrCat("killed by SIG", name)
                                                       : absl::StrCat("killed by signal ", signal)),
          .signal = signal};
}

}  // namespace

Child::Child(pid_t pid) : pid_(pid), pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

Child::~Child() {
  if (pidfd_ >= 0) close(pidfd_);
}

std::optional<ChildExit> Child::GetExit() {
  const std::lock_guard lock(mutex_);
  return exit_;
}

absl::Status Child::WaitUntilReaped(const Context& context) {
  ExponentialBackoff backoff(kMillisecond, 50 * kMillisecond);
  // It polls if the pidfd is unusable, or is ready while a debugger still delays the reaping.
  for (bool uses_pidfd = pidfd_ >= 0; !TryReap(); uses_pidfd = false) {
    if (context.done()) return context.status();
    if (uses_pidfd) {
      net::WaitFd(context, pidfd_, POLLIN).IgnoreError();
    } else {
      Sleep(context, Duration(backoff.NextDelay())).IgnoreError();
    }
  }
  return absl::OkStatus();
}

absl::Status Child::SendSignal(int signal) {
  const std::lock_guard lock(mutex_);
  if (exit_) return absl::FailedPreconditionError("the process has ended");
  // Unlike the id, the pidfd stays correct if other code in this process has reaped the child.
  if (pidfd_ >= 0 && syscall(SYS_pidfd_send_signal, pidfd_, signal, nullptr, 0) == 0) {
    return absl::OkStatus();
  }
  if ((pidfd_ < 0 || errno != ESRCH) && kill(pid_, signal) == 0) return absl::OkStatus();
  const int error_number = errno;
  return absl::ErrnoToStatus(error_number, absl::StrCat("cannot send signal ", signal));
}

void Child::Kill(const absl::Status& reason) {
  if (TryReap()) return;
  {
    const std::lock_guard lock(mutex_);
    kill_reason_.Update(reason);
  }
  SendSignal(SIGKILL).IgnoreError();
}

bool Child::TryReap() {
  const std::lock_guard lock(mutex_);
  if (exit_) return true;
  int wait_status = 0;
  const pid_t result = waitpid(pid_, &wait_status, WNOHANG);
  if (result == 0) return false;
  exit_ = result > 0 ? DecodeWaitStatus(wait_status, kill_reason_)
                     : ChildExit{.status = absl::FailedPreconditionError(
                                     "its exit status is lost, because SIGCHLD is ignored or "
                                     "other code has waited for it")};
  return true;
}

}  // namespace weft::internal
