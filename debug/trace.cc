#include "weft/debug/trace.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/base/time.h"
#include "weft/debug/internal/trace/perfetto_writer.h"
#include "weft/debug/internal/trace/trace_session.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/sync/context.h"

namespace weft {
namespace {

constexpr std::size_t kMinBufferBytes = 4 << 10;
constexpr std::size_t kMaxBufferBytes = 1 << 30;

absl::Status CheckPositive(std::string_view name, Duration duration) {
  if (duration > Duration::zero()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " is ", absl::FormatDuration(absl::FromChrono(duration)), "; it must be positive"));
}

}  // namespace

absl::Status StartTrace(std::string_view path, const TraceOptions& options) {
  if (options.buffer_bytes < kMinBufferBytes || options.buffer_bytes > kMaxBufferBytes) {
    return absl::InvalidArgumentError(absl::StrCat("TraceOptions::buffer_bytes is ",
                                                   options.buffer_bytes,
                                                   "; it must be from 4 KiB to 1 GiB"));
  }
  absl::Status status = CheckPositive("TraceOptions::latency_threshold", options.latency_threshold);
  return status.ok() ? internal::StartTraceSession(path, options) : status;
}

absl::Status StopTrace() { return internal::StopTraceSession(); }

absl::Status WriteTraceSnapshot(std::string_view path, AnyDuration window) {
  absl::Status status = CheckPositive("the snapshot's window", window);
  return status.ok() ? internal::WriteSessionSnapshot(path, window.nanos()) : status;
}

absl::StatusOr<std::string> RecordTrace(const Context& context, AnyDuration duration) {
  std::string trace;
  const auto append = [&](std::string_view chunk) { trace += chunk; };
  internal::PerfettoWriter writer(append);
  absl::Status status = internal::RecordTraceTo(writer, context, duration);
  if (!status.ok()) return status;
  return trace;
}

TraceRegion::TraceRegion(std::string_view name) {
  if (!internal::IsTracing()) return;
  internal::Trace({.type = internal::Event::kRegionBegin,
                   .goroutine = internal::CurrentGoroutine(),
                   .name = name.data(),
                   .value = static_cast<std::int64_t>(name.size())});
}

TraceRegion::~TraceRegion() {
  if (!internal::IsTracing()) return;
  internal::Trace({.type = internal::Event::kRegionEnd, .goroutine = internal::CurrentGoroutine()});
}

}  // namespace weft
