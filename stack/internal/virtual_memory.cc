#include "weft/stack/internal/virtual_memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>
#include <utility>

#include "weft/base/errno_saver.h"
#include "weft/base/process_limits.h"

namespace weft::internal {
namespace {

// PIDFD_SELF (Linux 6.15). Unlike a descriptor, it cannot be closed or inherited by mistake.
constexpr int kPidfdSelf = -10000;

// MADV_DONTNEED_LOCKED (Linux 5.18).
constexpr int kReleaseLocked = 24;

std::byte* MapAnonymous(std::byte* address, std::size_t bytes, int protection, Contents contents) {
  // The flags differ so that the kernel does not merge packed stacks into a mapping that has guard
  // regions, which gdb cannot save.
  const bool is_stacks = contents == Contents::kStacks;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (is_stacks ? MAP_NORESERVE | MAP_STACK : 0) |
                    (address == nullptr ? 0 : MAP_FIXED);
  void* pages = mmap(address, bytes, protection, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // MAP_STACK implies this only since Linux 6.7.
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  NameMapping(pages, bytes, is_stacks ? "weft: goroutine stacks" : "weft: packed stacks");
  return static_cast<std::byte*>(pages);
}

// Locks each page when it is first accessed. These two make raw system calls, because the
// sanitizers replace libc's locking functions with ones that do nothing.
bool LockOnFault(std::byte* begin, std::byte* end) {
  return syscall(SYS_mlock2, begin, end - begin, MLOCK_ONFAULT) == 0;
}
void UnlockPages(std::byte* begin, std::byte* end) { syscall(SYS_munlock, begin, end - begin); }

}  // namespace

std::byte* ReserveAddressSpace(std::size_t bytes, Contents contents) {
  // After mlockall(MCL_FUTURE), the kernel would populate an accessible mapping at once.
  std::byte* const begin = MapAnonymous(nullptr, bytes, PROT_NONE, contents);
  if (begin == nullptr) return nullptr;
  if ((!IsMemoryLocked(begin, bytes) || LockOnFault(begin, begin + bytes)) &&
      ProtectPages(PROT_READ | PROT_WRITE, begin, begin + bytes)) {
    return begin;
  }
  const ErrnoSaver errno_saver;
  munmap(begin, bytes);
  return nullptr;
}

bool RemapAddressSpace(std::byte* begin, std::byte* end) {
  if (IsMemoryLocked(begin, end - begin) || AreNewMappingsLocked() ||
      MapAnonymous(begin, end - begin, PROT_READ | PROT_WRITE, Contents::kStacks) == nullptr) {
    return false;
  }
  // If mprotect divides a mapping that has never had a page, the parts cannot merge again.
  *begin = std::byte{0};
  AdvisePages(Advice::kRelease, begin, begin + GetPageSize());
  return true;
}

void ReleaseAddressSpace(std::byte* begin, std::byte* end) {
  // At vm.max_map_count, munmap fails if it would split a mapping.
  if (munmap(begin, end - begin) != 0) AdvisePages(Advice::kRelease, begin, end);
}

bool AdvisePages(Advice advice, std::byte* begin, std::byte* end) {
  const std::size_t bytes = end - begin;
  if (madvise(begin, bytes, std::to_underlying(advice)) == 0) return true;
  if (errno != EINVAL || !IsMemoryLocked(begin, bytes)) return false;
  if (advice == Advice::kRelease && madvise(begin, bytes, kReleaseLocked) == 0) return true;
  // The kernel refuses the advice for locked pages, so they are unlocked while it discards them.
  // The first call checks that the process may still lock them.
  if (!LockOnFault(begin, end)) return false;
  UnlockPages(begin, end);
  const bool succeeded = madvise(begin, bytes, std::to_underlying(advice)) == 0;
  return LockOnFault(begin, end) && succeeded;
}

bool ProtectPages(int protection, std::byte* begin, std::byte* end) {
  return mprotect(begin, end - begin, protection) == 0;
}

// The kernel writes one byte to each page. MADV_POPULATE_WRITE would drain its per-CPU page lists
// for each range.
void PrefaultTopPages(std::span<const Stack> stacks) {
  static constexpr std::array<std::byte, AdviceBatch::kCapacity> kZeros{};
  std::array<iovec, kZeros.size()> top_bytes;
  while (!stacks.empty()) {
    const std::size_t count = std::min(stacks.size(), top_bytes.size());
    for (std::size_t i = 0; i < count; ++i) {
      top_bytes[i] = {.iov_base = stacks[i].top - 1, .iov_len = 1};
    }
    const iovec zeros = {.iov_base = const_cast<std::byte*>(kZeros.data()), .iov_len = count};
    syscall(SYS_process_vm_writev, gettid(), &zeros, 1UL, top_bytes.data(), count, 0UL);
    stacks = stacks.subspan(count);
  }
}

bool ProbeGuardRegions() {
  const ErrnoSaver errno_saver;
  std::byte* page = ReserveAddressSpace(GetPageSize());
  if (page == nullptr) return false;
  // Emulators accept advice that they ignore, so this also checks that the kernel cannot write to
  // the page.
  const bool guarded = AdvisePages(Advice::kInstallGuard, page, page + GetPageSize()) &&
                       syscall(SYS_uname, page) != 0 && errno == EFAULT;
  UnmapPages(page, GetPageSize());
  return guarded;
}

bool AdviceBatch::Submit() {
  const std::span<const iovec> ranges(ranges_.data(), std::exchange(size_, 0));
  ssize_t bytes = 0;
  for (const iovec& range : ranges) bytes += static_cast<ssize_t>(range.iov_len);
  if (ranges.size() > 1 && syscall(SYS_process_madvise, kPidfdSelf, ranges.data(), ranges.size(),
                                   std::to_underlying(advice_), 0) == bytes) {
    return succeeded_;
  }
  // process_madvise is unavailable, or stopped partway. Every Advice value is idempotent.
  for (const iovec& range : ranges) {
    auto* begin = static_cast<std::byte*>(range.iov_base);
    if (!AdvisePages(advice_, begin, begin + range.iov_len)) succeeded_ = false;
  }
  return succeeded_;
}

// The file is accessed with raw system calls, because libc's are cancellation points.
ResidencyReader::ResidencyReader()
    : uses_pagemap_(HasSeccompFilter()),
      pagemap_fd_(uses_pagemap_
                      ? static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap",
                                                 O_RDONLY | O_CLOEXEC))
                      : -1) {}

ResidencyReader::~ResidencyReader() {
  if (pagemap_fd_ >= 0) syscall(SYS_close, pagemap_fd_);
}

bool ResidencyReader::MoveWindow(const std::byte* begin, const std::byte* end) {
  const std::size_t max_page_count = window_.size() / (uses_pagemap_ ? sizeof(std::uint64_t) : 1);
  const std::size_t bytes = std::min<std::size_t>(end - begin, max_page_count * GetPageSize());
  window_begin_ = window_end_ = begin;
  if (uses_pagemap_) {
    ReadPagemap(begin, bytes / GetPageSize());
  } else if (mincore(const_cast<std::byte*>(begin), bytes, window_.data()) != 0) {
    return false;
  }
  window_end_ = begin + bytes;
  return true;
}

// The file has a word for each page, whose top bit is set if the page is present. The words are
// converted in place.
void ResidencyReader::ReadPagemap(const std::byte* begin, std::size_t page_count) {
  std::uint64_t entry = ~std::uint64_t{0};
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(begin) / GetPageSize() * sizeof entry;
  const long size = static_cast<long>(page_count * sizeof entry);
  const bool has_entries =
      pagemap_fd_ >= 0 && syscall(SYS_pread64, pagemap_fd_, window_.data(), size, offset) == size;
  for (std::size_t index = 0; index < page_count; ++index) {
    if (has_entries) std::memcpy(&entry, &window_[index * sizeof entry], sizeof entry);
    window_[index] = entry >> 63;
  }
}

ResidencyReader::Summary ResidencyReader::Read(const std::byte* begin, const std::byte* end,
                                               const std::byte* readahead_end) {
  const std::size_t page = GetPageSize();
  Summary summary{.lowest = end};
  while (begin < end) {
    if (begin < window_begin_ || begin >= window_end_) {
      if (!MoveWindow(begin, readahead_end)) {
        return readahead_end == end ? summary : Read(begin, end, end);
      }
    }
    const std::byte* chunk_end = std::min(end, window_end_);
    const unsigned char* flags = &window_[(begin - window_begin_) / page];
    const std::size_t count = (chunk_end - begin) / page;
    if (const auto* first = static_cast<const unsigned char*>(std::memchr(flags, 1, count))) {
      summary.lowest = std::min(summary.lowest, begin + ((first - flags) * page));
      summary.bytes += std::count(first, flags + count, 1) * page;
    }
    begin = chunk_end;
  }
  return summary;
}

}  // namespace weft::internal
