#include "weft/gc/internal/verify.h"

#include <algorithm>
#include <span>

#include "weft/base/fatal.h"
#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/stack_scanner.h"
#include "weft/gc/internal/tagged_pointer.h"

namespace weft::internal::heap {
namespace {

// Checks only the words that have a location tag. A conservative scan would also find stale words,
// whose targets may correctly be white.
void CheckPointers(std::span<const Word> words, Color black, const char* region_description) {
  for (const Word& location : words) {
    const Word word = RacyLoad(location);
    const std::uintptr_t address = word & TaggedPointer::kAddressMask;
    if (!TaggedPointer::HasLocationTag(&location, word)) continue;
    if (address - page_map.heap_base >= kHeapBytes) continue;
    if (RacyLoad(page_map.GetColor(page_map.FindSlot(address))) == black) continue;
    Fatal("gc: the object at %#lx is not marked, but the Ptr at %p %s points to it", address,
          static_cast<const void*>(&location), region_description);
  }
}

void CheckSpan(const Span& span, Color black) {
  for (Slot slot{span.first_page, 0}; slot.index < span.slot_count; ++slot.index) {
    const Color color = RacyLoad(page_map.GetColor(slot));
    const auto* object = reinterpret_cast<const Word*>(page_map.GetAddress(slot));
    if (color != black && page_map.GetRootCount(slot).load() != 0) {
      Fatal("gc: the object at %p is not marked, but a root points to it",
            static_cast<const void*>(object));
    }
    if ((color == black || color == Color::kFinalizing) &&
        span.first_page * kPageBytes < kScannedBytes) {
      CheckPointers({object, span.layout.slot_bytes / sizeof(Word)}, black,
                    "in the collected heap");
    }
  }
}

}  // namespace

void VerifyMarks(Heap& heap, ScopedPause& pause) {
  const Color black = heap.spans.black();
  for (StackScanner scanner; !scanner.done();) {
    scanner.VisitBatch(pause.lock(), [&](std::span<const Word> words, bool in_place) {
      if (in_place) CheckPointers(words, black, "on a goroutine's stack");
    });
  }
  for (std::size_t arena = 0; arena < kArenaCount; ++arena) {
    const std::size_t begin = arena * kPagesPerArena;
    const std::size_t end = begin + heap.spans.GetArenaPageCount(arena);
    for (std::size_t page = std::max<std::size_t>(begin, 1); page < end; ++page) {
      if (page_map.spans[page].first_page == page) CheckSpan(page_map.spans[page], black);
    }
  }
}

}  // namespace weft::internal::heap
