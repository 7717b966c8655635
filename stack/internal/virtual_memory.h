// The virtual memory operations that this package uses. They may change errno.
#ifndef WEFT_STACK_INTERNAL_VIRTUAL_MEMORY_H_
#define WEFT_STACK_INTERNAL_VIRTUAL_MEMORY_H_

#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/arena.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// The guard values are literals, because libc's headers are often older than the kernel.
enum class Advice : std::uint8_t {
  kRelease = MADV_DONTNEED,  // This leaves guard regions in place.
  kExcludeFromCoreDump = MADV_DONTDUMP,
  kIncludeInCoreDump = MADV_DODUMP,
  kInstallGuard = 102,  // MADV_GUARD_INSTALL
  kRemoveGuard = 103,   // MADV_GUARD_REMOVE
};

inline std::size_t RoundUpToPage(std::size_t bytes) { return RoundUp(bytes, GetPageSize()); }

template <class Byte>
Byte* PageFloor(Byte* address) {
  return address - (reinterpret_cast<std::uintptr_t>(address) & (GetPageSize() - 1));
}

template <class Byte>
Byte* PageCeil(Byte* address) {
  return address + (-reinterpret_cast<std::uintptr_t>(address) & (GetPageSize() - 1));
}

// Returns the end of the run of adjacent stacks that starts at `first`. Two stacks are adjacent if
// only a guard separates them. The elements have a member `stack`, and are sorted by address.
template <class Iterator>
Iterator FindEndOfAdjacentStacks(Iterator first, Iterator last) {
  const Iterator gap = std::adjacent_find(first, last, [](const auto& lower, const auto& upper) {
    return PageCeil(lower.stack.top) + kStackGuardSize != upper.stack.bottom();
  });
  return gap == last ? last : gap + 1;
}

enum class Contents : std::uint8_t { kStacks, kPackedStacks };

// Reserves address space that is backed by small pages on first access, even after mlockall. On
// failure, returns null and sets errno.
std::byte* ReserveAddressSpace(std::size_t bytes, Contents contents = Contents::kStacks);
// Replaces part of a reservation for stacks with a new one, which also frees its guards and page
// tables. It fails in a process that locks its memory.
bool RemapAddressSpace(std::byte* begin, std::byte* end);
void ReleaseAddressSpace(std::byte* begin, std::byte* end);

// It also works on locked pages, which stay locked.
bool AdvisePages(Advice advice, std::byte* begin, std::byte* end);
bool ProtectPages(int protection, std::byte* begin, std::byte* end);

// Prefaults the top page of each stack if the kernel allows it, which is faster than separate page
// faults. The stacks must not be in use yet.
void PrefaultTopPages(std::span<const Stack> stacks);

// Returns whether the kernel can guard pages without splitting their mapping (Linux 6.13). The
// result is not cached.
bool ProbeGuardRegions();

// Applies one madvise operation to many ranges, in few system calls.
class AdviceBatch {
 public:
  // The ranges are stored on the caller's stack, which may be a small one that should stay within
  // one page.
  static constexpr std::size_t kCapacity = 32;

  explicit AdviceBatch(Advice advice) : advice_(advice) {}

  void Add(std::byte* begin, std::byte* end) {
    if (begin >= end) return;
    if (size_ == kCapacity) Submit();
    ranges_[size_++] = {.iov_base = begin, .iov_len = static_cast<std::size_t>(end - begin)};
  }

  // Submits the pending ranges. Returns whether the kernel has accepted every range so far.
  bool Submit();

 private:
  const Advice advice_;
  bool succeeded_ = true;
  std::size_t size_ = 0;
  std::array<iovec, kCapacity> ranges_;
};

// Finds which pages are resident. One system call covers a run of adjacent stacks.
//
// systemd's seccomp filters kill a process that calls mincore, so under any filter this reads the
// slower /proc/self/pagemap. If that cannot be read, every page counts as resident.
class ResidencyReader {
 public:
  ResidencyReader();
  ResidencyReader(const ResidencyReader&) = delete;
  ResidencyReader& operator=(const ResidencyReader&) = delete;
  ~ResidencyReader();

  struct Summary {
    std::size_t bytes = 0;
    const std::byte* lowest = nullptr;  // The first resident page, or `end` if there is none.
  };

  // Summarizes the pages in [begin, end). It reads ahead up to `readahead_end` for later calls.
  Summary Read(const std::byte* begin, const std::byte* end, const std::byte* readahead_end);

 private:
  // Moves the window to a prefix of [begin, end). Returns false if part of that is not mapped.
  bool MoveWindow(const std::byte* begin, const std::byte* end);
  void ReadPagemap(const std::byte* begin, std::size_t page_count);

  const bool uses_pagemap_;
  const int pagemap_fd_;  // Negative if it is not open.
  const std::byte* window_begin_ = nullptr;
  const std::byte* window_end_ = nullptr;
  std::array<unsigned char, 2048> window_;  // 1 for each resident page, and 0 for the others.
};

}  // namespace weft::internal

#endif  // WEFT_STACK_INTERNAL_VIRTUAL_MEMORY_H_
