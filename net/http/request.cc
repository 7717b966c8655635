#include "weft/net/http/request.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "weft/net/http/internal/connection_input.h"
#include "weft/net/http/internal/syntax.h"

namespace weft::net::http {
namespace {

std::string DecodeQueryComponent(std::string_view component) {
  std::string text(component);
  std::ranges::replace(text, '+', ' ');
  std::string decoded;
  internal::AppendPercentDecoded(text, decoded);
  return decoded;
}

}  // namespace

std::optional<std::string_view> Request::GetHeader(std::string_view name) const {
  for (const Header& header : headers()) {
    if (absl::EqualsIgnoreCase(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::optional<std::string> Request::GetQueryParameter(std::string_view name) const {
  for (auto& [parameter_name, value] : ParseQuery(query())) {
    if (parameter_name == name) return std::move(value);
  }
  return std::nullopt;
}

std::string_view Request::GetPathValue(std::string_view name) const {
  for (const auto& [wildcard_name, value] : path_values_) {
    if (wildcard_name == name) return value;
  }
  return "";
}

const Context& Request::context() const { return input_.GetRequestContext(); }

const Stream& Request::stream() const { return input_.stream(); }

std::vector<std::pair<std::string, std::string>> ParseQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view parameter : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    parameters.emplace_back(DecodeQueryComponent(parts.first), DecodeQueryComponent(parts.second));
  }
  return parameters;
}

}  // namespace weft::net::http
