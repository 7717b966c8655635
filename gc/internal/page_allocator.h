#ifndef WEFT_GC_INTERNAL_PAGE_ALLOCATOR_H_
#define WEFT_GC_INTERNAL_PAGE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "weft/base/page_vector.h"

namespace weft::internal::heap {

struct PageRange {
  std::size_t first = 0;  // A page index relative to the start of the arena.
  std::size_t count = 0;
};

// Tracks which pages of one arena are free. It allocates the lowest addresses first, so that the
// highest pages stay free for long enough to be returned to the kernel. It is not thread-safe.
class PageAllocator {
 public:
  enum class State : std::uint8_t {
    kUsed,
    kWarm,      // Freed after the last call to AgeFreePages.
    kCold,      // Freed before the last call to AgeFreePages.
    kReleased,  // Free, and not backed by memory.
  };

  std::size_t page_count() const { return states_.size(); }
  // The number of free pages that are still backed by memory.
  std::size_t idle_page_count() const { return idle_page_count_; }

  // Adds `count` pages at the end of the arena.
  void Grow(std::size_t count, State state);

  // Returns the lowest range of `count` free pages.
  std::optional<PageRange> FindFreeRange(std::size_t count);
  // Returns the first range of cold pages at or after `start_page`, limited to `max_count` pages.
  // The range is empty if there is none.
  PageRange FindColdRange(std::size_t start_page, std::size_t max_count) const;

  // Marks free pages as used. Returns whether all of them were kReleased, and so contain zeros.
  bool AllocateRange(PageRange range);
  void FreeRange(PageRange range, State state);

  // Makes every warm page cold.
  void AgeFreePages();

 private:
  PageVector<State> states_;
  std::size_t search_start_ = 0;  // No page below this index is free.
  std::size_t idle_page_count_ = 0;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_PAGE_ALLOCATOR_H_
