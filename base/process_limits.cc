#include "weft/base/process_limits.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdio>

#include "weft/base/arena.h"
#include "weft/base/errno_saver.h"

namespace weft::internal {
namespace {

std::optional<long> ReadIntegerFile(const char* path) {
  const ErrnoSaver errno_saver;
  std::array<char, 32> buffer;
  std::string_view text = ReadSmallFile(path, buffer).value_or("");
  return ConsumeInteger(text);
}

rlim_t GetSoftLimit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

std::optional<std::string_view> ReadSmallFile(const char* path, std::span<char> buffer) {
  const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  const long size = syscall(SYS_read, file, buffer.data(), buffer.size());
  const ErrnoSaver errno_saver;
  syscall(SYS_close, file);
  if (size < 0) return std::nullopt;
  return std::string_view(buffer.data(), size);
}

std::optional<long> ConsumeInteger(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  long value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return value;
}

bool HasSeccompFilter() {
  const ErrnoSaver errno_saver;
  // A kernel without seccomp fails with EINVAL. Any other error comes from a filter.
  const int mode = prctl(PR_GET_SECCOMP);
  return mode > 0 || (mode < 0 && errno != EINVAL);
}

std::size_t ReadMaxMapCount() {
  return ReadIntegerFile("/proc/sys/vm/max_map_count").value_or(65'530);
}

std::size_t ReadRemainingAddressSpace() {
  const ErrnoSaver errno_saver;
  const rlim_t total_limit = GetSoftLimit(RLIMIT_AS);
  const rlim_t data_limit = GetSoftLimit(RLIMIT_DATA);
  if (total_limit == RLIM_INFINITY && data_limit == RLIM_INFINITY) return SIZE_MAX;

  // The fields are page counts: total, resident, shared, text, library and data.
  std::array<char, 128> buffer;
  std::string_view text = ReadSmallFile("/proc/self/statm", buffer).value_or("");
  std::array<rlim_t, 6> fields;
  for (rlim_t& bytes : fields) bytes = ConsumeInteger(text).value_or(0) * GetPageSize();
  return std::min(total_limit - std::min(total_limit, fields.front()),
                  data_limit - std::min(data_limit, fields.back()));
}

bool IsMemoryLocked(const void* pages, std::size_t bytes) {
  const ErrnoSaver errno_saver;
  // With these flags msync changes nothing, and only reports locked memory.
  return syscall(SYS_msync, pages, bytes, MS_ASYNC | MS_INVALIDATE) != 0 && errno == EBUSY;
}

bool AreNewMappingsLocked() {
  const ErrnoSaver errno_saver;
  void* const page = mmap(nullptr, GetPageSize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return errno == EAGAIN;  // It would exceed RLIMIT_MEMLOCK.
  const bool is_locked = IsMemoryLocked(page, GetPageSize());
  munmap(page, GetPageSize());
  return is_locked;
}

std::array<char, 256> DescribeMemoryLimits() {
  const ErrnoSaver errno_saver;
  std::array<char, 256> text{};
  std::size_t size = 0;
  // Every setting at its largest value still fits in `text`.
  const auto append = [&](const char* setting, std::size_t value, const char* separator) {
    size += std::snprintf(&text[size], text.size() - size, "%s%s%zu%s",
                          size == 0 ? "limits in effect: " : "", setting, value, separator);
  };
  const auto append_limit = [&](const char* command, int resource) {
    const rlim_t limit = GetSoftLimit(resource);
    if (limit != RLIM_INFINITY) append(command, limit >> 10, ", ");
  };
  append_limit("ulimit -v ", RLIMIT_AS);
  append_limit("ulimit -d ", RLIMIT_DATA);
  if (AreNewMappingsLocked()) append_limit("mlockall with ulimit -l ", RLIMIT_MEMLOCK);
  constexpr long kStrictOvercommit = 2;
  if (ReadIntegerFile("/proc/sys/vm/overcommit_memory") == kStrictOvercommit) {
    append("vm.overcommit_memory=", kStrictOvercommit, ", ");
  }
  append("vm.max_map_count=", ReadMaxMapCount(), "");
  return text;
}

}  // namespace weft::internal
