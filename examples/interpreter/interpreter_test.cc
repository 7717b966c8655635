#include <chrono>
#include <exception>
#include <fstream>
#include <iterator>
#include <string>

#include "gmock/gmock.h"
#include "weft/examples/interpreter/eval.h"
#include "weft/testing/fixture.h"
#include "weft/weft.h"

namespace weft::scheme {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Returns the value of `program`, or the message of the exception that it throws.
std::string EvaluateToString(const std::string& program) {
  try {
    return ToString(Evaluate(program));
  } catch (const std::exception& error) {
    return error.what();
  }
}

class Interpreter : public testing::Test {
  void TearDown() override { gc::Configure({}); }
};

WEFT_TEST(Evaluate, ReturnsValueOfLastExpression) {
  EXPECT_EQ(EvaluateToString(""), "()");
  EXPECT_EQ(EvaluateToString("1 (quotient (* -6 7) 2) ; a comment"), "-21");
  EXPECT_EQ(EvaluateToString("(cons '(a (#t) ()) (cons car 2))"), "((a (#t) ()) #<function> . 2)");
  EXPECT_EQ(EvaluateToString("(define (adder n) (lambda (x) (+ x n))) (define n 5) ((adder 1) n)"),
            "6");
  EXPECT_EQ(EvaluateToString("(parallel-map cdr '((1 2) (3)))"), "((2) ())");
  EXPECT_EQ(EvaluateToString("(define (sum n) (if (= n 0) 0 (+ n (sum (- n 1))))) (sum 3000)"),
            "4501500");
}

WEFT_TEST(Evaluate, ErrorNamesTheCause) {
  EXPECT_EQ(EvaluateToString("\n(+ 1"), "line 2: the program ends inside an expression");
  EXPECT_EQ(EvaluateToString(")"), "line 1: unexpected )");
  EXPECT_EQ(EvaluateToString("9223372036854775808"),
            "line 1: 9223372036854775808 does not fit in 64 bits");
  EXPECT_EQ(EvaluateToString(std::string(5000, '(')), "line 1: expressions are nested too deeply");
  EXPECT_EQ(EvaluateToString("x"), "x is not defined");
  EXPECT_EQ(EvaluateToString("(1 2)"), "expected a function, got 1");
  EXPECT_EQ(EvaluateToString("(if 1 2)"), "if takes 3 arguments, got 2");
  EXPECT_EQ(EvaluateToString("(lambda (x))"), "a function needs a body");
  EXPECT_EQ(EvaluateToString("((lambda (x y) x) 1)"), "the function takes 2 arguments, got 1");
  EXPECT_EQ(EvaluateToString("(+ 9223372036854775807 1)"), "the result does not fit in 64 bits");
  EXPECT_EQ(EvaluateToString("(parallel-map 'car '((1)))"), EvaluateToString("('car '(1))"));
  EXPECT_EQ(EvaluateToString("(parallel-map (lambda (n) (quotient 1 n)) '(1 0 2))"),
            "division by zero");
}

TEST_F(Interpreter, LimitsRecursionDepthAndMemory) {
  weft::Run([] {
    EXPECT_EQ(EvaluateToString("(define (f) (+ 1 (f))) (f)"), "calls are nested over 5000 deep");
    gc::Configure({.memory_limit = 1 << 20});
    EXPECT_THAT(EvaluateToString("(define (f list) (f (cons list list))) (f 0)"),
                HasSubstr("memory_limit"));
  });
}

TEST_F(Interpreter, CollectsClosureCyclesAcrossGoroutines) {
  std::ifstream file("examples/interpreter/queens.scm");
  std::string program(std::istreambuf_iterator<char>(file), {});
  const std::string sizes = "(range 1 8)";
  program.replace(program.rfind(sizes), sizes.size(), "(range 1 6)");
  gc::Configure({.growth_percent = 5, .verify = true});
  RunAtEachProcs({.time_slice = 100us}, [&] {
    const gc::Stats before = gc::ReadStats();
    EXPECT_EQ(EvaluateToString(program), "(1 0 0 2 10 4)");
    EXPECT_GT(gc::ReadStats().cycles, before.cycles);
    gc::Collect();
    const gc::Stats after = gc::ReadStats();
    EXPECT_LT(after.live_bytes, (after.allocated_bytes - before.allocated_bytes) / 50);
  });
}

}  // namespace
}  // namespace weft::scheme
