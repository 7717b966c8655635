#include "weft/base/escaped_text.h"

#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

std::string Escape(std::string_view text, EscapedText::Style style = EscapedText::kUnquoted) {
  return EscapedText(text, style).c_str();
}

TEST(EscapedText, PreservesPrintableUtf8) { EXPECT_EQ(Escape("é😀\"\\"), "é😀\"\\"); }

TEST(EscapedText, EscapesMalformedUtf8) {
  EXPECT_EQ(Escape("\xc0\xaf"), R"(\xc0\xaf)");                  // An overlong encoding.
  EXPECT_EQ(Escape("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(Escape("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Above U+10FFFF.
  EXPECT_EQ(Escape("\xe6\x97"), R"(\xe6\x97)");                  // A truncated sequence.
}

TEST(EscapedText, EscapesControlCharacters) {
  EXPECT_EQ(Escape(std::string_view("a\0b", 3)), R"(a\x00b)");
  EXPECT_EQ(Escape("a\nb\x7f"), R"(a\nb\x7f)");
  EXPECT_EQ(Escape("\u2028"), R"(\xe2\x80\xa8)");
}

TEST(EscapedText, QuotedStyleEscapesQuotesAndBackslashes) {
  EXPECT_EQ(Escape(R"(a"b\c)", EscapedText::kQuoted), R"("a\"b\\c")");
}

TEST(EscapedText, TruncatesLongText) {
  const std::string text(5000, '\xff');
  EXPECT_TRUE(Escape(text).ends_with(R"(\xff...)"));
  EXPECT_TRUE(Escape(text, EscapedText::kQuoted).ends_with(R"(\xff...")"));
}

}  // namespace
}  // namespace weft::internal
