// Memory for code that must not call malloc. Allocation failure is a fatal error.
#ifndef WEFT_BASE_ARENA_H_
#define WEFT_BASE_ARENA_H_

#include <cstddef>
#include <new>
#include <utility>

#include "weft/base/spin_lock.h"

namespace weft::internal {

std::size_t GetPageSize();

// Maps `bytes` of zeroed, anonymous memory.
void* MapPages(std::size_t bytes);
// Resizes a mapping, which may move. If `pages` is null, creates a mapping.
void* RemapPages(void* pages, std::size_t old_bytes, std::size_t new_bytes);
void UnmapPages(void* pages, std::size_t bytes);
// Returns the memory of mapped pages to the kernel, unless they are locked. They then read as
// zeros.
void DiscardPages(void* pages, std::size_t bytes);
// Labels anonymous pages in /proc/PID/maps, if the kernel supports that. It preserves errno.
void NameMapping(void* pages, std::size_t bytes, const char* name);

// A bump allocator for zeroed memory that is aligned to a cache line. The memory is never freed, so
// a stale pointer into it is always safe to read. This class is thread-safe.
class Arena {
 public:
  constexpr Arena() = default;

  void* Allocate(std::size_t bytes);

  template <class T, class... Args>
  T* New(Args&&... args) {
    static_assert(alignof(T) <= kCacheLineSize);
    return new (Allocate(sizeof(T))) T(std::forward<Args>(args)...);
  }

 private:
  SpinLock lock_;
  std::byte* next_ ABSL_GUARDED_BY(lock_) = nullptr;
  std::size_t available_bytes_ ABSL_GUARDED_BY(lock_) = 0;
  std::size_t mapped_bytes_ ABSL_GUARDED_BY(lock_) = 0;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_ARENA_H_
