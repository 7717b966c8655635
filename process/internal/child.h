#ifndef WEFT_PROCESS_INTERNAL_CHILD_H_
#define WEFT_PROCESS_INTERNAL_CHILD_H_

#include <sys/types.h>

#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "weft/sync/context.h"

namespace weft::internal {

// How a child ended. Neither number is set if other code in this process reaped it.
struct ChildExit {
  absl::Status status;
  std::optional<int> code = std::nullopt;
  std::optional<int> signal = std::nullopt;
};

// Signals and reaps one child. It is thread-safe. One mutex serializes the two operations, so no
// signal is sent to a process id that has been freed.
class Child {
 public:
  explicit Child(pid_t pid);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Returns nullopt until the child has been reaped.
  std::optional<ChildExit> GetExit();

  // Fails only with the status of `context`.
  absl::Status WaitUntilReaped(const Context& context);

  absl::Status SendSignal(int signal);

  // Sends SIGKILL. If that ends the child, the first `reason` becomes the status of its exit.
  void Kill(const absl::Status& reason);

 private:
  // Returns whether the child has been reaped. It does not wait.
  bool TryReap();

  const pid_t pid_;
  const int pidfd_;  // It is -1 if pidfd_open failed, as it does before Linux 5.3.

  std::mutex mutex_;
  // Guarded by `mutex_`.
  absl::Status kill_reason_;
  std::optional<ChildExit> exit_;
};

}  // namespace weft::internal

#endif  // WEFT_PROCESS_INTERNAL_CHILD_H_
