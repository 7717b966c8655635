#include "weft/scheduler/internal/task/cold_data.h"

#include <array>
#include <cstddef>
#include <cstdio>
#include <string_view>

#include "weft/base/escaped_text.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

std::array<char, 512> DescribeGoroutine(const Goroutine& goroutine) {
  constexpr std::size_t kMaxNameLength = 90;
  std::array<char, 512> description{};
  const std::string_view name = std::string_view(GetName(goroutine)).substr(0, kMaxNameLength);
  std::snprintf(description.data(), description.size(), "goroutine %lu%s%.400s", goroutine.id,
                name.empty() ? "" : " ",
                name.empty() ? "" : EscapedText(name, EscapedText::kQuoted).c_str());
  return description;
}

}  // namespace weft::internal
