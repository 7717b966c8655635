#include "weft/stack/usage.h"

#include <algorithm>

#include "weft/base/errno_saver.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/segment.h"

namespace weft {

using internal::PageCeil;
using internal::PageFloor;

std::size_t HighWaterMark(const Stack& stack) {
  const internal::ErrnoSaver errno_saver;
  const std::byte* end = PageCeil(stack.top);
  const std::byte* lowest = internal::ResidencyReader().Read(stack.bottom(), end, end).lowest;
  return lowest == end ? 0 : stack.top - lowest;
}

void ResetHighWaterMark(const Stack& stack) {
  constexpr std::size_t kCallFrameBytes = 1024;
  ReleaseDepths(stack, stack.size - StackLeft(stack) + kCallFrameBytes);
}

void ReleaseDepths(const Stack& stack, std::size_t retained_bytes) {
  if (retained_bytes >= stack.size) return;
  const internal::ErrnoSaver errno_saver;
  internal::AdvisePages(internal::Advice::kRelease, stack.bottom(),
                        PageFloor(stack.top - retained_bytes));
}

std::size_t ShrinkStacks(std::span<ShrinkRequest> requests) {
  const internal::ErrnoSaver errno_saver;
  std::ranges::sort(requests, {}, [](const ShrinkRequest& request) { return request.stack.top; });
  internal::ResidencyReader reader;
  internal::AdviceBatch batch(internal::Advice::kRelease);
  std::size_t released_bytes = 0;
  for (auto request = requests.begin(); request != requests.end();) {
    const auto run_end = internal::FindEndOfAdjacentStacks(request, requests.end());
    const std::byte* readahead_end = PageCeil((run_end - 1)->stack.top);
    for (; request != run_end; ++request) {
      const Stack& stack = request->stack;
      std::byte* live_begin = std::max(request->stack_pointer - kRedZoneSize, stack.bottom());
      const auto unused = reader.Read(stack.bottom(), PageFloor(live_begin), readahead_end);
      request->high_water_mark = stack.top - unused.lowest;
      if (4 * static_cast<std::size_t>(stack.top - live_begin) < request->high_water_mark &&
          unused.bytes != 0) {
        // The range starts at the bottom, so that it includes pages in swap.
        batch.Add(stack.bottom(), PageFloor(live_begin));
        released_bytes += unused.bytes;
      }
    }
  }
  return batch.Submit() ? released_bytes : 0;
}

}  // namespace weft
