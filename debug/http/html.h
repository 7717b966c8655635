#ifndef WEFT_DEBUG_HTTP_HTML_H_
#define WEFT_DEBUG_HTTP_HTML_H_

#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "weft/base/escaped_text.h"

namespace weft::internal {

// Returns markup that shows `text`, which may contain any bytes.
inline std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(EscapedText(text, EscapedText::kUnquoted).c_str(),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

}  // namespace weft::internal

#endif  // WEFT_DEBUG_HTTP_HTML_H_
