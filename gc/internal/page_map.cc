#include "weft/gc/internal/page_map.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "weft/base/arena.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/leak_checker.h"
#include "weft/base/process_limits.h"

namespace weft::internal::heap {

alignas(kCacheLineSize) constinit PageMap page_map;

namespace {

constexpr std::size_t kHeapPageCount = kHeapBytes / kPageBytes;
constexpr std::size_t kWordsPerPage = kPageBytes / sizeof(Word);

// The kernel does not count the array as committed memory until it is made writable.
template <class T>
T* ReserveArray(std::size_t count, int protection) {
  const std::size_t bytes = count * sizeof(T);
  void* memory =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    Fatal("cannot reserve %zu MiB of address space for the collected heap: %s; %s", bytes >> 20,
          strerrordesc_np(errno), DescribeMemoryLimits().data());
  }
  madvise(memory, bytes, MADV_DONTDUMP);
  NameMapping(memory, bytes, "weft: collected heap");
  return static_cast<T*>(memory);
}

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

// Returns the address range of the pages, and the range of their entries in each table.
std::array<AddressRange, 5> GetAddressRanges(const PageMap& map, std::size_t first_page,
                                             std::size_t page_count) {
  const auto get_range = [&](auto* table, std::size_t entries_per_page) {
    return AddressRange{
        reinterpret_cast<std::uintptr_t>(table + (first_page * entries_per_page)),
        reinterpret_cast<std::uintptr_t>(table + ((first_page + page_count) * entries_per_page))};
  };
  return {get_range(reinterpret_cast<std::byte*>(map.heap_base), kPageBytes),
          get_range(map.spans, 1), get_range(map.colors, kMaxSlotsPerPage),
          get_range(map.root_counts, kMaxSlotsPerPage),
          get_range(map.pointer_flags, kWordsPerPage)};
}

}  // namespace

PageMap PageMap::Reserve() {
  const auto unaligned_base =
      reinterpret_cast<std::uintptr_t>(ReserveArray<std::byte>(kHeapBytes + kPageBytes, PROT_NONE));
  const PageMap map{.heap_base = RoundUp(unaligned_base, kPageBytes),
                    .spans = ReserveArray<Span>(kHeapPageCount, PROT_READ),
                    .colors = ReserveArray<Color>(kHeapPageCount * kMaxSlotsPerPage, PROT_READ),
                    .root_counts = ReserveArray<Atomic<std::uint32_t>>(
                        kHeapPageCount * kMaxSlotsPerPage, PROT_NONE),
                    .pointer_flags = ReserveArray<bool>(kHeapPageCount * kWordsPerPage, PROT_NONE)};
  // A collected object may hold the only pointer to a block from malloc.
  RegisterLeakCheckRoot(reinterpret_cast<std::byte*>(map.heap_base), kHeapBytes);
  return map;
}

bool PageMap::CommitPages(std::size_t first_page, std::size_t page_count) const {
  const ErrnoSaver errno_saver;
  const auto commit_range = [](AddressRange range) {
    const std::uintptr_t begin = range.begin / GetPageSize() * GetPageSize();
    auto* const memory = reinterpret_cast<void*>(begin);
    madvise(memory, range.end - begin, MADV_DODUMP);
    return mprotect(memory, range.end - begin, PROT_READ | PROT_WRITE) == 0;
  };
  return std::ranges::all_of(GetAddressRanges(*this, first_page, page_count), commit_range);
}

void PageMap::ReleasePages(std::size_t first_page, std::size_t page_count) const {
  const ErrnoSaver errno_saver;
  for (const AddressRange range : GetAddressRanges(*this, first_page, page_count)) {
    const std::uintptr_t begin = RoundUp(range.begin, GetPageSize());
    const std::uintptr_t end = range.end / GetPageSize() * GetPageSize();
    if (begin >= end) continue;
    auto* const memory = reinterpret_cast<std::byte*>(begin);
    // MADV_DONTNEED fails for locked pages, which must also read as zeros.
    if (madvise(memory, end - begin, MADV_DONTNEED) != 0) {
      UnpoisonMemory(memory, end - begin);
      std::memset(memory, 0, end - begin);
    }
  }
}

}  // namespace weft::internal::heap
