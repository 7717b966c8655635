#ifndef WEFT_EXAMPLES_INTERPRETER_READER_H_
#define WEFT_EXAMPLES_INTERPRETER_READER_H_

#include <string_view>

#include "weft/examples/interpreter/value.h"

namespace weft::scheme {

// Parses the expressions of a program: integers, #t and #f, symbols, (lists) and 'quotations. A
// comment runs from a semicolon to the end of its line. Throws an Error that names the line.
gc::Vector<Value> ReadExpressions(std::string_view text);

}  // namespace weft::scheme

#endif  // WEFT_EXAMPLES_INTERPRETER_READER_H_
