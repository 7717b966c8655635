#include "weft/examples/interpreter/eval.h"

#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "weft/examples/interpreter/reader.h"
#include "weft/scheduler/with_stack.h"
#include "weft/sync/future.h"

namespace weft::scheme {

using Values = gc::Vector<Value>;

struct Builtin {
  const char* name;
  std::size_t arity;
  Value (*call)(const Values& arguments, int depth);
};

namespace {

// The maximum nesting of calls that are not tail calls.
constexpr int kMaxCallDepth = 5000;

Value Eval(const Value& expression, const gc::Ptr<Frame>& frame, int depth);

const Symbol& AsName(const Value& value) { return As<Symbol>(value, "a name"); }
std::int64_t AsNumber(const Value& value) { return As<std::int64_t>(value, "a number"); }

void CheckArgumentCount(std::string_view callee_name, std::size_t expected_count,
                        std::size_t actual_count) {
  if (actual_count != expected_count) {
    throw Error(
        absl::StrCat(callee_name, " takes ", expected_count, " arguments, got ", actual_count));
  }
}

Value LookUpVariable(const std::string& name, const gc::Ptr<Frame>& innermost) {
  // A raw pointer is sufficient, because `innermost` keeps the chain of frames alive.
  for (const Frame* frame = innermost.get(); frame != nullptr; frame = frame->outer.get()) {
    for (std::size_t i = frame->bindings.size(); i > 0; --i) {
      if (*frame->bindings[i - 1].name == name) return frame->bindings[i - 1].value;
    }
  }
  throw Error(name + " is not defined");
}

// Returns the operands of `form`. Throws unless there are exactly `count`.
Values GetOperands(const Pair& form, std::size_t count) {
  Values operands = ToVector(form.rest);
  CheckArgumentCount(ToString(form.first), count, operands.size());
  return operands;
}

Value MakeClosure(const Value& parameters, const Value& body, const gc::Ptr<Frame>& frame) {
  if (IsNil(body)) throw Error("a function needs a body");
  return gc::New<Closure>(parameters, body, frame);
}

// Evaluates (define name value) or (define (name parameters...) body...).
void EvalDefine(const Pair& form, const gc::Ptr<Frame>& frame, int depth) {
  const Pair& operands = AsPair(form.rest);
  if (const auto* head = std::get_if<gc::Ptr<Pair>>(&operands.first)) {
    frame->bindings.emplace_back(AsName((*head)->first),
                                 MakeClosure((*head)->rest, operands.rest, frame));
  } else {
    frame->bindings.emplace_back(AsName(operands.first),
                                 Eval(GetOperands(form, 2)[1], frame, depth));
  }
}

gc::Ptr<Frame> BindArguments(const Closure& closure, const Values& arguments) {
  const Values names = ToVector(closure.parameters);
  CheckArgumentCount("the function", names.size(), arguments.size());
  gc::Ptr<Frame> frame = gc::New<Frame>(closure.frame);
  for (std::size_t i = 0; i < names.size(); ++i) {
    frame->bindings.emplace_back(AsName(names[i]), arguments[i]);
  }
  return frame;
}

// An expression in tail position is evaluated by the next iteration of the loop, without recursion.
Value EvalOnCurrentStack(Value expression, gc::Ptr<Frame> frame, int depth) {
  for (;;) {
    if (const auto* name = std::get_if<Symbol>(&expression)) return LookUpVariable(**name, frame);
    if (!std::holds_alternative<gc::Ptr<Pair>>(expression)) return expression;
    const gc::Ptr<Pair> form = std::get<gc::Ptr<Pair>>(expression);

    const auto* head = std::get_if<Symbol>(&form->first);
    const std::string_view keyword = head == nullptr ? std::string_view() : **head;
    if (keyword == "quote") return GetOperands(*form, 1)[0];
    if (keyword == "lambda") {
      return MakeClosure(AsPair(form->rest).first, AsPair(form->rest).rest, frame);
    }
    if (keyword == "define") {
      EvalDefine(*form, frame, depth);
      return Nil();
    }
    if (keyword == "if") {
      const Values operands = GetOperands(*form, 3);
      expression = operands[Eval(operands[0], frame, depth) == Value(false) ? 2 : 1];
      continue;
    }

    const Value function = Eval(form->first, frame, depth);
    Values arguments = ToVector(form->rest);
    for (Value& argument : arguments) argument = Eval(argument, frame, depth);
    if (const auto* builtin = std::get_if<const Builtin*>(&function)) {
      CheckArgumentCount((*builtin)->name, (*builtin)->arity, arguments.size());
      return (*builtin)->call(arguments, depth);
    }
    const Closure& closure = *As<gc::Ptr<Closure>>(function, "a function");
    frame = BindArguments(closure, arguments);
    const Pair* body = &AsPair(closure.body);
    for (; !IsNil(body->rest); body = &AsPair(body->rest)) Eval(body->first, frame, depth);
    expression = body->first;
  }
}

Value Eval(const Value& expression, const gc::Ptr<Frame>& frame, int depth) {
  if (depth == kMaxCallDepth) {
    throw Error(absl::StrCat("calls are nested over ", kMaxCallDepth, " deep"));
  }
  return WithStack(kStackBytesPerCall,
                   [&] { return EvalOnCurrentStack(expression, frame, depth + 1); });
}

Value ParallelMap(const Values& arguments, int depth) {
  const Value quote = Symbol(gc::New<std::string>("quote"));
  std::vector<Future<Value>> futures;
  for (const Value& item : ToVector(arguments[1])) {
    const Value call = ToList({ToList({quote, arguments[0]}), ToList({quote, item})});
    futures.push_back(Async([call, depth] { return Eval(call, gc::New<Frame>(), depth); }));
  }
  Values results;
  for (Future<Value>& future : futures) results.push_back(future.Get());
  return ToList(results);
}

template <char kOperator>
Value ApplyOperator(const Values& arguments, int /*depth*/) {
  const std::int64_t a = AsNumber(arguments[0]);
  const std::int64_t b = AsNumber(arguments[1]);
  std::int64_t result = 0;
  bool overflows = false;
  switch (kOperator) {
    case '=':
      return a == b;
    case '<':
      return a < b;
    case '+':
      overflows = __builtin_add_overflow(a, b, &result);
      break;
    case '-':
      overflows = __builtin_sub_overflow(a, b, &result);
      break;
    case '*':
      overflows = __builtin_mul_overflow(a, b, &result);
      break;
    case '/':
      if (b == 0) throw Error("division by zero");
      overflows = a == std::numeric_limits<std::int64_t>::min() && b == -1;
      if (!overflows) result = a / b;
      break;
    default:
      std::unreachable();
  }
  if (overflows) throw Error("the result does not fit in 64 bits");
  return result;
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"+", 2, ApplyOperator<'+'>},
    {"-", 2, ApplyOperator<'-'>},
    {"*", 2, ApplyOperator<'*'>},
    {"quotient", 2, ApplyOperator<'/'>},
    {"=", 2, ApplyOperator<'='>},
    {"<", 2, ApplyOperator<'<'>},
    {"cons", 2,
     [](const Values& arguments, int) -> Value {
       return gc::New<Pair>(arguments[0], arguments[1]);
     }},
    {"car", 1, [](const Values& arguments, int) { return AsPair(arguments[0]).first; }},
    {"cdr", 1, [](const Values& arguments, int) { return AsPair(arguments[0]).rest; }},
    {"null?", 1, [](const Values& arguments, int) -> Value { return IsNil(arguments[0]); }},
    {"parallel-map", 2, ParallelMap},
});

}  // namespace

Value Evaluate(std::string_view program) {
  const gc::Ptr<Frame> globals = gc::New<Frame>();
  for (const Builtin& builtin : kBuiltins) {
    globals->bindings.emplace_back(gc::New<std::string>(builtin.name), &builtin);
  }
  Value last_value;
  for (const Value& expression : ReadExpressions(program)) {
    last_value = Eval(expression, globals, 0);
  }
  return last_value;
}

}  // namespace weft::scheme
