#include "weft/debug/http/endpoints.h"

#include <chrono>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "weft/base/escaped_text.h"
#include "weft/base/time.h"
#include "weft/debug/dump.h"
#include "weft/debug/http/status_page.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/symbolizer.h"
#include "weft/debug/leaks.h"
#include "weft/debug/profile.h"
#include "weft/debug/stats.h"
#include "weft/debug/trace.h"
#include "weft/net/http/http.h"

namespace weft {
namespace {

using net::http::Request;
using net::http::Response;

// These are Go's defaults.
constexpr Duration kDefaultProfileDuration = std::chrono::seconds(30);
constexpr Duration kDefaultTraceDuration = std::chrono::seconds(1);

int ToStatusCode(const absl::Status& status) {
  if (absl::IsInvalidArgument(status)) return 400;
  if (absl::IsFailedPrecondition(status)) return 409;
  if (absl::IsUnimplemented(status)) return 501;
  return 503;
}

// A browser must not take the labels in a text response for markup.
absl::Status SendBody(Response& response, std::string_view content_type,
                      const absl::StatusOr<std::string>& body) {
  response.SetHeader("X-Content-Type-Options", "nosniff");
  response.SetHeader("Cache-Control", "no-store");
  if (!body.ok()) {
    response.SetHeader("X-Go-Pprof", "1");  // It makes `go tool pprof` print the message.
    return response.SendError(ToStatusCode(body.status()), body.status().message());
  }
  response.SetHeader("Content-Type", content_type);
  return response.WriteV({*body});
}

absl::Status SendText(Response& response, const absl::StatusOr<std::string>& text) {
  return SendBody(response, "text/plain; charset=utf-8", text);
}

absl::Status SendFile(Response& response, std::string_view file_name,
                      const absl::StatusOr<std::string>& contents) {
  if (contents.ok()) {
    response.SetHeader("Content-Disposition",
                       absl::StrCat("attachment; filename=\"", file_name, "\""));
  }
  return SendBody(response, "application/octet-stream", contents);
}

absl::Status SendHtml(Response& response, std::string page) {
  response.SetHeader("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'");
  return SendBody(response, "text/html; charset=utf-8", std::move(page));
}

absl::StatusOr<Duration> GetDuration(const Request& request, Duration default_duration) {
  const std::optional<std::string> text = request.GetQueryParameter("seconds");
  if (!text) return default_duration;
  double seconds = 0;
  if (absl::SimpleAtod(*text, &seconds) && seconds >= 0.001 && seconds <= 3600) {
    return AnyDuration(std::chrono::duration<double>(seconds));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "seconds is ", internal::EscapedText(*text, internal::EscapedText::kQuoted).c_str(),
      "; it must be a number from 0.001 to 3600"));
}

bool RequestsText(const Request& request) {
  return request.GetQueryParameter("debug").value_or("0") != "0";
}

void HandleTimedProfile(net::http::Mux& mux, const char* name, ProfileKind kind) {
  mux.Handle(absl::StrCat("GET /debug/pprof/", name), [=](Request& request, Response& response) {
    const absl::StatusOr<Duration> duration = GetDuration(request, kDefaultProfileDuration);
    if (!duration.ok()) return SendText(response, duration.status());
    return SendFile(response, absl::StrCat(name, ".pprof"),
                    RecordProfile(request.context(), kind, *duration));
  });
}

absl::Status ServeGoroutines(Request& request, Response& response) {
  return RequestsText(request) ? SendText(response, DumpGoroutines())
                               : SendFile(response, "goroutine.pprof", GetGoroutineProfile());
}

absl::Status ServeLeaks(Request& request, Response& response) {
  return RequestsText(request) ? SendText(response, DumpLeakedGoroutines())
                               : SendFile(response, "goroutineleak.pprof", GetLeakProfile());
}

absl::Status ServeTrace(Request& request, Response& response) {
  const absl::StatusOr<Duration> duration = GetDuration(request, kDefaultTraceDuration);
  if (!duration.ok()) return SendText(response, duration.status());
  return SendFile(response, "trace.pftrace", RecordTrace(request.context(), *duration));
}

absl::Status ServeCommandLine(Request& /*request*/, Response& response) {
  std::ifstream file("/proc/self/cmdline");
  if (!file) return SendText(response, absl::UnavailableError("cannot read /proc/self/cmdline"));
  std::string arguments(std::istreambuf_iterator<char>(file), {});
  if (arguments.ends_with('\0')) arguments.pop_back();
  return SendText(response, std::move(arguments));
}

// The request has hexadecimal addresses, separated by "+".
absl::Status ServeSymbols(Request& request, Response& response) {
  const absl::StatusOr<std::string> addresses =
      request.method() == "POST" ? request.ReadBody() : std::string(request.query());
  if (!addresses.ok()) return addresses.status();
  internal::Symbolizer symbolizer;
  std::string text = "num_symbols: 1\n";  // pprof only checks that the number is not 0.
  for (const std::string_view word : absl::StrSplit(*addresses, '+')) {
    std::uintptr_t address = 0;
    if (!absl::SimpleHexAtoi(word, &address)) continue;
    const std::string_view name = symbolizer.GetFunctionName(address + 1);
    if (name != internal::kUnknownFunction) absl::StrAppendFormat(&text, "%#x %s\n", address, name);
  }
  return SendText(response, std::move(text));
}

absl::Status ServeUnknownProfile(Request& /*request*/, Response& response) {
  response.SetHeader("X-Go-Pprof", "1");
  return response.SendError(404, "weft has no such profile; /debug/pprof/ lists those that it has");
}

}  // namespace

void RegisterDebugEndpoints(net::http::Mux& mux) {
  HandleTimedProfile(mux, "profile", ProfileKind::kCpu);
  HandleTimedProfile(mux, "block", ProfileKind::kBlock);
  HandleTimedProfile(mux, "mutex", ProfileKind::kMutex);
  HandleTimedProfile(mux, "wallclock", ProfileKind::kWallClock);
  mux.Handle("GET /debug/pprof/goroutine", &ServeGoroutines);
  mux.Handle("GET /debug/pprof/goroutineleak", &ServeLeaks);
  mux.Handle("GET /debug/pprof/trace", &ServeTrace);
  mux.Handle("GET /debug/pprof/cmdline", &ServeCommandLine);
  mux.Handle("GET /debug/pprof/symbol", &ServeSymbols);
  mux.Handle("POST /debug/pprof/symbol", &ServeSymbols);
  mux.Handle("GET /debug/pprof/", &ServeUnknownProfile);
  mux.Handle("GET /debug/pprof/{$}", [](Request& /*request*/, Response& response) {
    return SendHtml(response, internal::RenderProfileIndex());
  });
  mux.Handle("GET /debug/status", [](Request& request, Response& response) {
    return SendHtml(response, internal::RenderStatusPage(request.context()));
  });
  mux.Handle("GET /metrics", [](Request& /*request*/, Response& response) {
    return SendBody(response, "text/plain; version=0.0.4; charset=utf-8",
                    ToPrometheus(ReadStats()));
  });
}

}  // namespace weft
