// The two passes over one span after marking. The caller has exclusive use of the span, except that
// destructors may free its kFinalizing slots concurrently.

#ifndef WEFT_GC_INTERNAL_SWEEP_H_
#define WEFT_GC_INTERNAL_SWEEP_H_

#include <cstddef>

#include "weft/gc/internal/destructor_queue.h"
#include "weft/gc/internal/page_map.h"

namespace weft::internal::heap {

// Processes the span's specials, which are its weak handles and its objects' destructors. Clears
// each weak handle whose target is white. For each white object that has a destructor, clears its
// pointers to other white objects, so that the destructor cannot reach them, and then queues it.
// This must finish for every span before any span is swept, because a reused slot is black.
void ProcessSpecials(Span& span, Color white, DestructorQueue& destructors);

// Frees the white slots, and returns the number of slots that remain in use.
std::size_t SweepSpan(Span& span, Color white);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_SWEEP_H_
