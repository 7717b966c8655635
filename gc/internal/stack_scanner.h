// Enumerates the words on goroutines' stacks and in their registers. That includes goroutines that
// an earlier runtime abandoned, because other code may still refer to their variables.

#ifndef WEFT_GC_INTERNAL_STACK_SCANNER_H_
#define WEFT_GC_INTERNAL_STACK_SCANNER_H_

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/base/page_vector.h"
#include "weft/gc/internal/page_map.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal::heap {

// One pass over every goroutine, in batches. The pass may omit a goroutine that starts after it
// does, because all of that goroutine's pointers go through the write barrier.
class StackScanner {
 public:
  // `in_place` is false for registers, and for words that have been copied off their stack.
  using Visitor = absl::FunctionRef<void(std::span<const Word> words, bool in_place)>;

  // With `shrink_stacks`, the pass also releases the unused stack pages of parked goroutines.
  void Restart(bool shrink_stacks) {
    has_snapshot_ = false;
    shrink_stacks_ = shrink_stacks;
  }
  bool done() const { return has_snapshot_ && unvisited_.empty(); }

  // Suspends each goroutine of one batch and visits its words. If a goroutine cannot be suspended,
  // the next call repeats the batch.
  void VisitBatch(StopTheWorldLock& lock, Visitor visit);

 private:
  bool has_snapshot_ = false;  // Whether `unvisited_` has been filled for this pass.
  bool shrink_stacks_ = false;
  PageVector<Goroutine*> unvisited_;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_STACK_SCANNER_H_
