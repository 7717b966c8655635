#ifndef WEFT_GC_INTERNAL_MARKER_H_
#define WEFT_GC_INTERNAL_MARKER_H_

#include <array>
#include <cstddef>
#include <span>

#include "weft/gc/internal/gray_set.h"
#include "weft/gc/internal/page_map.h"

namespace weft::internal::heap {

// Storage for a Marker's local gray objects. It is too large for a goroutine's stack.
using MarkStack = std::array<GrayObject, 512>;

// Marks objects, without recursion, for the duration of a scope: Go's gcWork. Its destructor moves
// the remaining gray objects to the shared set. The calling thread must not be stopped meanwhile.
class Marker {
 public:
  Marker(GraySet& gray_set, MarkStack& stack, Color black)
      : gray_set_(gray_set), stack_(stack), black_(black) {}
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker() { gray_set_.PushBatch({stack_.data(), stack_size_}, marked_bytes_); }

  // Marks each object that one of `words` points into.
  void ScanWords(std::span<const Word> words);
  // Marks the slots of `span` that roots point to, and the targets of its kFinalizing objects.
  void ScanRoots(const Span& span);
  // Scans gray objects until none remains or scan_work() reaches `work_budget`.
  void Drain(std::size_t work_budget);

  // The approximate number of bytes that this marker has scanned.
  std::size_t scan_work() const { return scan_work_; }

 private:
  template <bool kDrain>
  void RunMarkLoop(const Word* begin, const Word* end, std::size_t work_budget);
  // Moves the older half of the full stack to the shared set, and returns the stack's new size.
  std::size_t PushOverflow();

  GraySet& gray_set_;
  MarkStack& stack_;
  const Color black_;
  std::size_t stack_size_ = 0;
  std::size_t marked_bytes_ = 0;
  std::size_t scan_work_ = 0;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_MARKER_H_
