// The collected heap, for graphs with cycles and for structures that many goroutines share. Link
// //gc to use it. docs/gc.md is its manual.

#ifndef WEFT_GC_GC_H_
#define WEFT_GC_GC_H_

// IWYU pragma: begin_exports
#include "weft/gc/control.h"
#include "weft/gc/ptr.h"
#include "weft/gc/vector.h"
#include "weft/gc/weak.h"
// IWYU pragma: end_exports

#endif  // WEFT_GC_GC_H_
