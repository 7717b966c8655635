#include "weft/debug/internal/session.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/base/escaped_text.h"
#include "weft/base/fatal.h"
#include "weft/base/time.h"
#include "weft/debug/internal/text_sink.h"

namespace weft::internal {

bool SessionState::TryBeginStopAtExit() { return owner_pid_.load() == getpid() && TryBeginStop(); }

void SessionState::SetRunning() {
  owner_pid_.store(getpid());
  state_.store(kRunning);
}

absl::Status CheckSessionDuration(Duration duration) {
  if (duration >= std::chrono::milliseconds(1) && duration <= std::chrono::hours(1)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the duration is ",
                                                 absl::FormatDuration(absl::FromChrono(duration)),
                                                 "; it must be from 1ms to 1h"));
}

OutputFile::~OutputFile() {
  if (fd_ >= 0) close(fd_);
}

absl::Status OutputFile::Create(std::string_view path) {
  path_ = path;
  if (path.contains('\0')) {
    error_number_ = EINVAL;
  } else {
    fd_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd_ < 0) error_number_ = errno;
  }
  return GetStatus();
}

void OutputFile::Write(std::string_view bytes) {
  if (error_number_ == 0 && !WriteAll(fd_, bytes)) error_number_ = errno;
}

absl::Status OutputFile::Close() {
  if (close(std::exchange(fd_, -1)) != 0 && error_number_ == 0) error_number_ = errno;
  return GetStatus();
}

absl::Status OutputFile::GetStatus() const {
  if (error_number_ == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(error_number_,
                             absl::StrCat("cannot write the ", description_, " to ",
                                          EscapedText(path_, EscapedText::kQuoted).c_str()));
}

void WarnIfError(const absl::Status& status) {
  if (!status.ok()) Warn("%s", std::string(status.message()).c_str());
}

}  // namespace weft::internal
