// What traces and profiles have in common: only one of each kind runs at a time, for a duration or
// until it is written to a file.

#ifndef WEFT_DEBUG_INTERNAL_SESSION_H_
#define WEFT_DEBUG_INTERNAL_SESSION_H_

#include <sys/types.h>

#include <atomic>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "weft/base/time.h"

namespace weft::internal {

// A successful TryBeginStart or TryBeginStop gives the caller exclusive use of the session's data,
// until it calls SetRunning or SetStopped. Any thread may call any method.
class SessionState {
 public:
  bool TryBeginStart() { return TryLeave(kStopped); }
  bool TryBeginStop() { return TryLeave(kRunning); }
  // Fails in a forked child, which shares its parent's file. It is async-signal-safe.
  bool TryBeginStopAtExit();

  void SetRunning();
  void SetStopped() { state_.store(kStopped); }

 private:
  enum State { kStopped, kInTransition, kRunning };

  bool TryLeave(State expected) { return state_.compare_exchange_strong(expected, kInTransition); }

  std::atomic<State> state_{kStopped};
  std::atomic<pid_t> owner_pid_{0};
};

// Returns InvalidArgument unless `duration` is from 1 ms to 1 hour.
absl::Status CheckSessionDuration(Duration duration);

// A file that is created when a session starts, so that a bad path is reported at once.
class OutputFile {
 public:
  // `description` is a literal such as "trace", for error messages.
  explicit OutputFile(const char* description) : description_(description) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }

  absl::Status Create(std::string_view path);

  // It is async-signal-safe. Close reports a failure.
  void Write(std::string_view bytes);

  absl::Status Close();

 private:
  absl::Status GetStatus() const;

  const char* const description_;
  std::string path_;
  int fd_ = -1;
  int error_number_ = 0;  // Of the first failure.
};

// Prints a warning if `status` is an error, for a session that ends with the process.
void WarnIfError(const absl::Status& status);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_SESSION_H_
