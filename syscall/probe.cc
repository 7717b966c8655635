#include "weft/syscall/probe.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "weft/base/errno_saver.h"
#include "weft/base/process_limits.h"

namespace weft {
namespace {

using internal::ErrnoSaver;

// Holds the fields that are parsed here, and a terminating zero.
using FilePrefix = std::array<char, 128>;

// Returns an empty string if the file cannot be read.
FilePrefix ReadThreadFile(pid_t thread_id, const char* name) {
  std::array<char, 64> path;
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread_id, name);
  FilePrefix text{};
  internal::ReadSmallFile(path.data(), std::span(text).first(text.size() - 1));
  return text;
}

// Returns the number and the first arguments of the thread's system call, or zeros if it is
// running.
std::array<std::uint64_t, 5> ReadSystemCall(pid_t thread_id) {
  FilePrefix text = ReadThreadFile(thread_id, "syscall");
  std::array<std::uint64_t, 5> fields;
  char* cursor = text.data();
  for (std::uint64_t& field : fields) field = std::strtoull(cursor, &cursor, 0);
  return fields;
}

// Returns whether no other process can wake a futex at `address`. libstdc++ does not set
// FUTEX_PRIVATE_FLAG on its own futexes.
bool IsInPrivateMemory(std::uint64_t address) {
  constexpr std::uint64_t kFileOrShared = std::uint64_t{1} << 61;
  constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
  std::uint64_t entry = 0;
  const auto file = syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  syscall(SYS_pread64, file, &entry, sizeof entry, address / getpagesize() * sizeof entry);
  syscall(SYS_close, file);
  return (entry & (kPresent | kFileOrShared)) == kPresent;
}

}  // namespace

ThreadProbe::ThreadProbe() : id_(gettid()) { pthread_getcpuclockid(pthread_self(), &cpu_clock_); }

Nanos ThreadProbe::CpuTime() const {
  const ErrnoSaver errno_saver;
  return ReadClock(cpu_clock_);
}

ThreadProbe::State ThreadProbe::ReadState() const {
  const ErrnoSaver errno_saver;
  // The format is "id (name) state ...", and the name may contain parentheses.
  const FilePrefix text = ReadThreadFile(id_, "stat");
  const char* name_end = std::strrchr(text.data(), ')');
  if (name_end == nullptr) return State::kUnknown;
  switch (name_end[2]) {
    case 'R':
      return State::kRunning;
    case 'S':
    case 'D':
      return State::kAsleep;
    default:
      return State::kUnknown;
  }
}

bool ThreadProbe::WaitsForever() const {
  const ErrnoSaver errno_saver;
  const auto [syscall_number, word, operation, expected, timeout] = ReadSystemCall(id_);
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return syscall_number == SYS_futex && timeout == 0 &&
         (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI) &&
         ((operation & FUTEX_PRIVATE_FLAG) != 0 || IsInPrivateMemory(word));
}

bool ThreadProbe::IsWriting() const {
  const ErrnoSaver errno_saver;
  static constexpr auto kWritingCalls = std::to_array<std::uint64_t>(
      {SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_sendto, SYS_sendmsg,
       SYS_fsync, SYS_fdatasync, SYS_msync, SYS_close});
  return std::ranges::contains(kWritingCalls, ReadSystemCall(id_).front());
}

int CountThreads() {
  const ErrnoSaver errno_saver;
  // A directory has two links, plus one for each subdirectory.
  struct stat tasks{};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 2) return -1;
  return static_cast<int>(tasks.st_nlink) - 2;
}

}  // namespace weft
