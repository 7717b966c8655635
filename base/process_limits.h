// The restrictions that a kernel, a service manager or a container puts on this process. None of
// these functions calls malloc, and all but ReadSmallFile preserve errno.
#ifndef WEFT_BASE_PROCESS_LIMITS_H_
#define WEFT_BASE_PROCESS_LIMITS_H_

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace weft::internal {

// Reads the start of the file at `path` into `buffer` with one system call, which suits /proc and
// /sys. On failure, returns nullopt and sets errno. It is not a cancellation point.
std::optional<std::string_view> ReadSmallFile(const char* path, std::span<char> buffer);

// Parses the integer that follows any spaces at the start of `text`, and removes both from `text`.
std::optional<long> ConsumeInteger(std::string_view& text);

// Returns whether a seccomp filter applies to the calling thread. A filter cannot be queried, and
// may kill the process for a system call that it does not list.
bool HasSeccompFilter();

// Returns vm.max_map_count, or the kernel's default if that cannot be read.
std::size_t ReadMaxMapCount();

// Returns how many more bytes `ulimit -v` and `ulimit -d` allow, or SIZE_MAX if neither is set.
std::size_t ReadRemainingAddressSpace();

// Returns whether mlock or mlockall has locked any of the `bytes` at the page-aligned `pages`.
bool IsMemoryLocked(const void* pages, std::size_t bytes);

// Returns whether mlockall(MCL_FUTURE) is in effect.
bool AreNewMappingsLocked();

// Names each setting that can make a new mapping fail, with its value, for an error message.
std::array<char, 256> DescribeMemoryLimits();

}  // namespace weft::internal

#endif  // WEFT_BASE_PROCESS_LIMITS_H_
