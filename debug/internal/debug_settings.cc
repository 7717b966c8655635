#include "weft/debug/internal/debug_settings.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "weft/base/escaped_text.h"

namespace weft::internal {
namespace {

struct SettingSpec {
  const char* name;
  int DebugSettings::* field;
  int max_value;
  const char* expected_format;
};

constexpr std::array<SettingSpec, 4> kSettingSpecs = {{
    {"schedtrace", &DebugSettings::schedtrace, INT32_MAX, "a whole number of milliseconds"},
    {"crashdump", &DebugSettings::crashdump, 1, "0 or 1"},
    {"deadlock", &DebugSettings::deadlock, 1, "0 or 1"},
    {"tracebuffer", &DebugSettings::tracebuffer, 1024, "a whole number of MiB, up to 1024"},
}};

}  // namespace

absl::StatusOr<DebugSettings> ParseDebugSettings(std::string_view text) {
  DebugSettings settings;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> name_and_value =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string_view name = absl::StripAsciiWhitespace(name_and_value.first);
    const auto* setting = std::ranges::find_if(kSettingSpecs, [&](const SettingSpec& spec) {
      return absl::EqualsIgnoreCase(spec.name, name);
    });
    if (setting == kSettingSpecs.end()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "there is no setting ", EscapedText(name, EscapedText::kQuoted).c_str(), "; use ",
          absl::StrJoin(kSettingSpecs, ", ",
                        [](std::string* out, const SettingSpec& spec) { *out += spec.name; })));
    }
    int& value = settings.*setting->field;
    if (!absl::SimpleAtoi(name_and_value.second, &value) || value < 0 ||
        value > setting->max_value) {
      return absl::InvalidArgumentError(absl::StrCat(
          setting->name, " is ", EscapedText(name_and_value.second, EscapedText::kQuoted).c_str(),
          "; it must be ", setting->expected_format));
    }
  }
  return settings;
}

}  // namespace weft::internal
