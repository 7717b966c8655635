// Subprocesses. docs/processes.md is the manual.

#ifndef WEFT_PROCESS_PROCESS_H_
#define WEFT_PROCESS_PROCESS_H_

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/net/conn.h"
#include "weft/process/process_options.h"  // IWYU pragma: export
#include "weft/sync/context.h"

namespace weft {

// A child process. It can be moved, and any number of goroutines and plain threads may call its
// methods at once. Using a moved-from Process is a fatal error.
//
// The child never outlives this object: destroying it, or assigning to it, kills and reaps a child
// that is still running. If a goroutine started it, destroy it before the runtime ends.
class [[nodiscard]] Process {
 public:
  // Starts the program `arguments[0]`, which is searched for in this process's PATH unless it has a
  // slash. No shell interprets `arguments`. It returns once the program has been loaded. When
  // `context` ends, the child is killed with SIGKILL and reaped.
  static absl::StatusOr<Process> Start(const Context& context,
                                       const std::vector<std::string>& arguments,
                                       const ProcessOptions& options = {});

  Process(Process&& other) noexcept;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  pid_t pid() const;

  // These return this process's end of a stream's pipe. It is a fatal error if the stream's option
  // was not Stdio::kPipe. Close input() to give the child the end of its input.
  net::Conn& input() const;
  net::Conn& output() const;
  net::Conn& error() const;

  // Waits until the child has ended. Returns ok if its exit code is 0, the status of Start's
  // context if that killed it, and otherwise Unknown with the code or the signal. It may be called
  // again.
  absl::Status Wait() const;
  // The same, but if `context` ends first, returns its status and leaves the child running.
  absl::Status Wait(const Context& context) const;

  // Once a Wait has seen the child end, one of these has a value.
  std::optional<int> exit_code() const;
  std::optional<int> termination_signal() const;

  // Sends `signal` to the child, and not to its descendants. Returns FailedPrecondition if the
  // child has been reaped.
  absl::Status SendSignal(int signal) const;

 private:
  struct State;

  explicit Process(std::unique_ptr<State> state);

  State& state() const;

  std::unique_ptr<State> state_;
};

// Runs a program as Process::Start does, and returns its standard output if its exit code is 0. It
// ignores `options.output`, and no other stream may be Stdio::kPipe. As soon as the output exceeds
// `max_output_bytes`, it kills the child and returns ResourceExhausted.
absl::StatusOr<std::string> RunProcess(const Context& context,
                                       const std::vector<std::string>& arguments,
                                       ProcessOptions options = {},
                                       std::size_t max_output_bytes = 64 << 20);

}  // namespace weft

#endif  // WEFT_PROCESS_PROCESS_H_
