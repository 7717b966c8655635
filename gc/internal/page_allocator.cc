#include "weft/gc/internal/page_allocator.h"

#include <algorithm>

namespace weft::internal::heap {

void PageAllocator::Grow(std::size_t count, State state) {
  for (std::size_t i = 0; i < count; ++i) states_.push_back(state);
}

std::optional<PageRange> PageAllocator::FindFreeRange(std::size_t count) {
  const auto is_free = [](State state) { return state != State::kUsed; };
  State* const first_free = std::find_if(states_.begin() + search_start_, states_.end(), is_free);
  search_start_ = first_free - states_.begin();
  State* const found = std::search_n(first_free, states_.end(), count, State::kUsed,
                                     [](State state, State used) { return state != used; });
  if (found == states_.end()) return std::nullopt;
  return PageRange{static_cast<std::size_t>(found - states_.begin()), count};
}

PageRange PageAllocator::FindColdRange(std::size_t start_page, std::size_t max_count) const {
  PageRange range;
  range.first =
      std::find(states_.begin() + start_page, states_.end(), State::kCold) - states_.begin();
  max_count = std::min(max_count, page_count() - range.first);
  while (range.count < max_count && states_[range.first + range.count] == State::kCold) {
    ++range.count;
  }
  return range;
}

bool PageAllocator::AllocateRange(PageRange range) {
  State* const first = &states_[range.first];
  const std::size_t released_count = std::count(first, first + range.count, State::kReleased);
  idle_page_count_ -= range.count - released_count;
  std::fill_n(first, range.count, State::kUsed);
  return released_count == range.count;
}

void PageAllocator::FreeRange(PageRange range, State state) {
  std::fill_n(&states_[range.first], range.count, state);
  if (state != State::kReleased) idle_page_count_ += range.count;
  search_start_ = std::min(search_start_, range.first);
}

void PageAllocator::AgeFreePages() {
  std::replace(states_.begin(), states_.end(), State::kWarm, State::kCold);
}

}  // namespace weft::internal::heap
