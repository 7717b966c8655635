#ifndef WEFT_BASE_ESCAPED_TEXT_H_
#define WEFT_BASE_ESCAPED_TEXT_H_

#include <array>
#include <string_view>

namespace weft::internal {

// Converts untrusted text to one line of valid UTF-8, for reports that must not call malloc. A
// newline becomes \n, and other control characters and invalid bytes become \xNN. Long text is
// truncated and ends in "...".
class EscapedText {
 public:
  enum Style : bool {
    kUnquoted,
    kQuoted,  // Adds double quotes, and escapes quotes and backslashes.
  };

  EscapedText(std::string_view text, Style style);

  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 768> text_{};
};

}  // namespace weft::internal

#endif  // WEFT_BASE_ESCAPED_TEXT_H_
