// An interpreter for a small subset of Scheme, with proper tail calls.
//
//   forms      quote  if  lambda  define
//   functions  +  -  *  quotient  =  <  cons  car  cdr  null?  parallel-map
//
// (parallel-map f list) calls f on each item in a goroutine of its own. The goroutines share
// closures and data without a lock, because values are immutable and a call defines names only in
// its own frame.

#ifndef WEFT_EXAMPLES_INTERPRETER_EVAL_H_
#define WEFT_EXAMPLES_INTERPRETER_EVAL_H_

#include <string_view>

#include "weft/examples/interpreter/value.h"

namespace weft::scheme {

// Returns the value of the program's last expression. Throws Error or gc::OutOfMemory. Call it on a
// goroutine.
Value Evaluate(std::string_view program);

}  // namespace weft::scheme

#endif  // WEFT_EXAMPLES_INTERPRETER_EVAL_H_
