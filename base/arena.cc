#include "weft/base/arena.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/leak_checker.h"
#include "weft/base/process_limits.h"

namespace weft::internal {
namespace {

// Block sizes double, so that a small program uses little memory and a large one makes few
// mappings.
constexpr std::size_t kMinBlockSize = 256 << 10;
constexpr std::size_t kMaxBlockSize = 16 << 20;
// Arrays that fill whole pages would have the same field of each element in the same few cache
// sets, so a small arena separates them by a cache line. A large one does not, so that RecordPool
// can discard every page.
constexpr std::size_t kMaxStaggeredBytes = 512 << 10;
// A large arena is prefaulted in chunks of this size, which is faster than one fault for each page.
constexpr std::size_t kPrefaultChunkSize = 128 << 10;

void* CheckMapped(void* pages, std::size_t bytes) {
  if (pages == MAP_FAILED) {
    Fatal("out of memory: cannot map %zu more bytes (%s); %s", bytes, strerrordesc_np(errno),
          DescribeMemoryLimits().data());
  }
  return pages;
}

// If the allocation at `memory` reaches a new chunk, prefaults that chunk. Kernels before Linux
// 5.14 ignore the request.
void PrefaultNextChunk(const std::byte* memory, std::size_t bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which glibc defines only since 2.35.
  const auto begin = reinterpret_cast<std::uintptr_t>(memory);
  const std::uintptr_t chunk = RoundUp(begin, kPrefaultChunkSize);
  if (chunk >= begin + bytes) return;
  const ErrnoSaver errno_saver;
  madvise(reinterpret_cast<void*>(chunk), kPrefaultChunkSize, kPopulateWrite);
}

}  // namespace

std::size_t GetPageSize() { return getpagesize(); }

void* MapPages(std::size_t bytes) {
  void* const pages = CheckMapped(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
  NameMapping(pages, bytes, "weft: runtime");
  return pages;
}

void* RemapPages(void* pages, std::size_t old_bytes, std::size_t new_bytes) {
  if (pages == nullptr) return MapPages(new_bytes);
  return CheckMapped(mremap(pages, old_bytes, new_bytes, MREMAP_MAYMOVE), new_bytes);
}

void UnmapPages(void* pages, std::size_t bytes) { WEFT_CHECK(munmap(pages, bytes) == 0); }

void DiscardPages(void* pages, std::size_t bytes) {
  const ErrnoSaver errno_saver;
  madvise(pages, bytes, MADV_DONTNEED);
}

void NameMapping(void* pages, std::size_t bytes, const char* name) {
  // PR_SET_VMA and PR_SET_VMA_ANON_NAME, which headers before Linux 5.17 do not define.
  constexpr int kSetVma = 0x53564d41;
  constexpr std::uintptr_t kAnonymousName = 0;
  const ErrnoSaver errno_saver;
  prctl(kSetVma, kAnonymousName, pages, bytes, name);
}

void* Arena::Allocate(std::size_t bytes) {
  bytes = RoundUp(bytes, kCacheLineSize);
  lock_.Lock();
  if (bytes % GetPageSize() == 0 && mapped_bytes_ <= kMaxStaggeredBytes) bytes += kCacheLineSize;
  if (bytes > available_bytes_) {
    available_bytes_ = std::max(bytes, std::clamp(mapped_bytes_, kMinBlockSize, kMaxBlockSize));
    next_ = static_cast<std::byte*>(MapPages(available_bytes_));
    mapped_bytes_ += available_bytes_;
    RegisterLeakCheckRoot(next_, available_bytes_);
  }
  const bool should_prefault =
      mapped_bytes_ >= kMaxBlockSize && available_bytes_ >= bytes + kPrefaultChunkSize;
  available_bytes_ -= bytes;
  std::byte* const memory = std::exchange(next_, next_ + bytes);
  lock_.Unlock();
  if (should_prefault) PrefaultNextChunk(memory, bytes);
  return memory;
}

}  // namespace weft::internal
