#include "weft/examples/interpreter/reader.h"

#include <algorithm>
#include <charconv>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "weft/scheduler/with_stack.h"

namespace weft::scheme {
namespace {

constexpr int kMaxNestingDepth = 1000;

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text) {}

  // Skips whitespace and comments, and returns whether no text remains.
  bool AtEnd() {
    while (position_ < text_.size() &&
           (text_[position_] == ';' || absl::ascii_isspace(text_[position_]))) {
      position_ = text_[position_] == ';' ? std::min(text_.find('\n', position_), text_.size())
                                          : position_ + 1;
    }
    return position_ == text_.size();
  }

  Value ReadExpression(int depth) {
    if (depth > kMaxNestingDepth) ThrowSyntaxError("expressions are nested too deeply");
    if (AtEnd()) ThrowSyntaxError("the program ends inside an expression");
    if (Consume(')')) ThrowSyntaxError("unexpected )");
    const auto read_nested = [&] {
      return WithStack(kStackBytesPerCall, [&] { return ReadExpression(depth + 1); });
    };
    if (Consume('\'')) return ToList({Symbol(gc::New<std::string>("quote")), read_nested()});
    if (!Consume('(')) return ReadAtom();
    gc::Vector<Value> items;
    while (!Consume(')')) items.push_back(read_nested());
    return ToList(items);
  }

 private:
  bool Consume(char expected) {
    if (AtEnd() || text_[position_] != expected) return false;
    ++position_;
    return true;
  }

  Value ReadAtom() {
    const std::string_view token =
        text_.substr(position_, text_.find_first_of(" \t\n\v\f\r();'", position_) - position_);
    position_ += token.size();
    if (token == "#t" || token == "#f") return token == "#t";
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
    if (end != token.data() + token.size()) return Symbol(gc::New<std::string>(token));
    if (error != std::errc()) ThrowSyntaxError(absl::StrCat(token, " does not fit in 64 bits"));
    return number;
  }

  [[noreturn]] void ThrowSyntaxError(std::string_view message) const {
    throw Error(absl::StrCat("line ", 1 + std::ranges::count(text_.substr(0, position_), '\n'),
                             ": ", message));
  }

  const std::string_view text_;
  std::size_t position_ = 0;
};

}  // namespace

gc::Vector<Value> ReadExpressions(std::string_view text) {
  gc::Vector<Value> expressions;
  for (Reader reader(text); !reader.AtEnd();) expressions.push_back(reader.ReadExpression(0));
  return expressions;
}

}  // namespace weft::scheme
