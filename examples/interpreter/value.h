// The interpreter's values. Programs are values too, and all values are in the collected heap.

#ifndef WEFT_EXAMPLES_INTERPRETER_VALUE_H_
#define WEFT_EXAMPLES_INTERPRETER_VALUE_H_

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>

#include "weft/gc/gc.h"

namespace weft::scheme {

struct Builtin;
struct Closure;
struct Frame;
struct Pair;

using Nil = std::monostate;
using Symbol = gc::Ptr<const std::string>;
using Value =
    std::variant<Nil, bool, std::int64_t, Symbol, gc::Ptr<Pair>, gc::Ptr<Closure>, const Builtin*>;

struct Pair {
  Value first;
  Value rest;
};

struct Binding {
  Symbol name;
  Value value;
};

// The variables of one call. A closure that the call defines points back to the frame, which forms
// a cycle that reference counting would leak.
struct Frame {
  gc::Ptr<Frame> outer;
  gc::Vector<Binding> bindings;
};

struct Closure {
  Value parameters;
  Value body;
  gc::Ptr<Frame> frame;
};

// A syntax error or a run-time error in the interpreted program.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The stack space that each recursive call over a program or its data requests from WithStack.
inline constexpr std::size_t kStackBytesPerCall = 32 << 10;

std::string ToString(const Value& value);

// Throws unless `value` holds a T, which `type_description` names.
template <class T>
const T& As(const Value& value, const char* type_description) {
  if (const T* alternative = std::get_if<T>(&value)) return *alternative;
  throw Error(std::string("expected ") + type_description + ", got " + ToString(value));
}

inline const Pair& AsPair(const Value& value) { return *As<gc::Ptr<Pair>>(value, "a pair"); }
inline bool IsNil(const Value& value) { return std::holds_alternative<Nil>(value); }

Value ToList(const gc::Vector<Value>& items);
// Returns the items of `list`. Throws unless it is a proper list.
gc::Vector<Value> ToVector(const Value& list);

}  // namespace weft::scheme

// These types hold only numbers and Ptrs, but the collector cannot detect that through a
// std::variant. Skipping their destructors removes the per-object cost of sweeping them.
namespace weft::gc {
template <>
inline constexpr bool kSkipDestructor<scheme::Value> = true;
template <>
inline constexpr bool kSkipDestructor<scheme::Pair> = true;
template <>
inline constexpr bool kSkipDestructor<scheme::Binding> = true;
template <>
inline constexpr bool kSkipDestructor<scheme::Closure> = true;
}  // namespace weft::gc

#endif  // WEFT_EXAMPLES_INTERPRETER_VALUE_H_
