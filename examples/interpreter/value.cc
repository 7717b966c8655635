#include "weft/examples/interpreter/value.h"

#include "weft/scheduler/with_stack.h"

namespace weft::scheme {
namespace {

void AppendValue(const Value& value, std::string& out);

void AppendList(const Pair* pair, std::string& out) {
  for (out += '(';; pair = &AsPair(pair->rest)) {
    WithStack(kStackBytesPerCall, [&] { AppendValue(pair->first, out); });
    if (!std::holds_alternative<gc::Ptr<Pair>>(pair->rest)) break;
    out += ' ';
  }
  if (!IsNil(pair->rest)) AppendValue(pair->rest, out += " . ");
  out += ')';
}

void AppendValue(const Value& value, std::string& out) {
  if (IsNil(value)) {
    out += "()";
  } else if (const auto* boolean = std::get_if<bool>(&value)) {
    out += *boolean ? "#t" : "#f";
  } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
    out += std::to_string(*number);
  } else if (const auto* symbol = std::get_if<Symbol>(&value)) {
    out += **symbol;
  } else if (const auto* pair = std::get_if<gc::Ptr<Pair>>(&value)) {
    AppendList(pair->get(), out);
  } else {
    out += "#<function>";
  }
}

}  // namespace

std::string ToString(const Value& value) {
  std::string text;
  AppendValue(value, text);
  return text;
}

Value ToList(const gc::Vector<Value>& items) {
  Value list;
  for (std::size_t i = items.size(); i > 0; --i) list = gc::New<Pair>(items[i - 1], list);
  return list;
}

gc::Vector<Value> ToVector(const Value& list) {
  gc::Vector<Value> items;
  for (const Value* rest = &list; !IsNil(*rest); rest = &AsPair(*rest).rest) {
    items.push_back(AsPair(*rest).first);
  }
  return items;
}

}  // namespace weft::scheme
