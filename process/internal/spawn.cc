#include "weft/process/internal/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/scheduler/blocking.h"

namespace weft::internal {
namespace {

absl::Status CheckSetupError(int error_number, const char* operation) {
  return error_number == 0 ? absl::OkStatus() : absl::ErrnoToStatus(error_number, operation);
}

absl::Status ValidateStrings(const std::vector<std::string>& arguments,
                             const ProcessOptions& options) {
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].contains('\0')) {
      return absl::InvalidArgumentError(absl::StrCat("argument ", index, " has a null byte"));
    }
  }
  if (options.working_directory.contains('\0')) {
    return absl::InvalidArgumentError("`working_directory` has a null byte");
  }
  for (std::size_t index = 0; options.environment && index < options.environment->size(); ++index) {
    const std::string& entry = (*options.environment)[index];
    if (entry.contains('\0') || !entry.contains('=') || entry.starts_with('=')) {
      return absl::InvalidArgumentError(
          absl::StrCat("entry ", index, " of `environment` is not of the form NAME=value"));
    }
  }
  return absl::OkStatus();
}

// Returns a null-terminated array, which points into `strings`.
std::vector<char*> MakePointerArray(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// The arguments of posix_spawn, and the descriptors that only the child keeps.
class SpawnSettings {
 public:
  SpawnSettings() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    // Programs expect no blocked signal, and a SIGPIPE that is not ignored as it is in many
    // servers.
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    for (const int fd : child_fds_) close(fd);
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  // Call it for the streams in order. For Stdio::kPipe, it sets `parent_end`.
  absl::Status RedirectStream(int stream_fd, std::variant<Stdio, int> target,
                              std::optional<net::Conn>& parent_end) {
    if (const int* fd = std::get_if<int>(&target)) return RedirectToDescriptor(stream_fd, *fd);
    switch (std::get<Stdio>(target)) {
      case Stdio::kInherit:
        break;
      case Stdio::kNull:
        return CheckSetupError(
            posix_spawn_file_actions_addopen(&actions_, stream_fd, "/dev/null", O_RDWR, 0),
            "open /dev/null");
      case Stdio::kPipe:
        return RedirectToPipe(stream_fd, parent_end);
      case Stdio::kOutput:
        if (stream_fd != STDERR_FILENO) {
          return absl::InvalidArgumentError("Stdio::kOutput is valid only for `error`");
        }
        return AddDuplication(STDOUT_FILENO, stream_fd);
    }
    return absl::OkStatus();
  }

  absl::Status SetWorkingDirectory(const std::string& path) {
    // posix_spawn would report the same ENOENT as for a missing program.
    if (struct stat status{}; stat(path.c_str(), &status) != 0) {
      const int error_number = errno;
      return absl::ErrnoToStatus(
          error_number, absl::StrCat("working directory \"", absl::Utf8SafeCEscape(path), "\""));
    }
    return CheckSetupError(posix_spawn_file_actions_addchdir_np(&actions_, path.c_str()), "chdir");
  }

  absl::Status Spawn(pid_t& pid, char* const* arguments, char* const* environment) const {
    // The calling thread is suspended until the child has loaded the program.
    const int error_number = Blocking([&] {
      return posix_spawnp(&pid, arguments[0], &actions_, &attributes_, arguments, environment);
    });
    return CheckSetupError(error_number, "exec");
  }

 private:
  absl::Status AddDuplication(int source_fd, int stream_fd) {
    return CheckSetupError(posix_spawn_file_actions_adddup2(&actions_, source_fd, stream_fd),
                           "dup2");
  }

  absl::Status RedirectToDescriptor(int stream_fd, int source_fd) {
    // The redirection of an earlier stream could replace a source that is below 3.
    const int duplicate_fd = fcntl(source_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (duplicate_fd < 0) {
      const int error_number = errno;
      return absl::ErrnoToStatus(error_number, absl::StrCat("duplicate descriptor ", source_fd));
    }
    child_fds_.push_back(duplicate_fd);
    return AddDuplication(duplicate_fd, stream_fd);
  }

  absl::Status RedirectToPipe(int stream_fd, std::optional<net::Conn>& parent_end) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return CheckSetupError(errno, "pipe");
    if (stream_fd == STDIN_FILENO) std::swap(ends[0], ends[1]);
    const auto [parent_fd, child_fd] = ends;
    child_fds_.push_back(child_fd);
    // `parent_fd` stays in blocking mode, because it may become another child's stream.
    absl::StatusOr<net::Conn> conn = net::Conn::Adopt(parent_fd);
    if (!conn.ok()) {
      close(parent_fd);
      return conn.status();
    }
    parent_end.emplace(*std::move(conn));
    return RedirectToDescriptor(stream_fd, child_fd);
  }

  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::vector<int> child_fds_;
};

}  // namespace

absl::StatusOr<SpawnedChild> SpawnChild(const std::vector<std::string>& arguments,
                                        const ProcessOptions& options) {
  absl::Status status = ValidateStrings(arguments, options);
  SpawnedChild child;
  SpawnSettings settings;
  const std::array targets = {options.input, options.output, options.error};
  for (int fd = 0; status.ok() && fd < std::ssize(targets); ++fd) {
    status = settings.RedirectStream(fd, targets[fd], child.pipes[fd]);
  }
  if (status.ok() && !options.working_directory.empty()) {
    status = settings.SetWorkingDirectory(options.working_directory);
  }
  if (status.ok()) {
    status = settings.Spawn(
        child.pid, MakePointerArray(arguments).data(),
        options.environment ? MakePointerArray(*options.environment).data() : environ);
  }
  if (!status.ok()) return status;
  return child;
}

}  // namespace weft::internal
