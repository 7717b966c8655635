#include "weft/debug/internal/trace/trace_session.h"

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/base/sanitizer.h"
#include "weft/base/spin_lock.h"
#include "weft/base/time.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/session.h"
#include "weft/debug/internal/trace/json_writer.h"
#include "weft/debug/internal/trace/latency_monitor.h"
#include "weft/debug/internal/trace/perfetto_writer.h"
#include "weft/debug/internal/trace/trace_converter.h"
#include "weft/debug/internal/trace/trace_recorder.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/context.h"

namespace weft::internal {
namespace {

// RecordTrace has no options. A buffer uses memory only as it fills.
constexpr std::size_t kTimedTraceBufferBytes = 32 << 20;

struct TraceSession {
  OutputFile file{"trace"};
  std::shared_ptr<TraceRecorder> recorder;          // A snapshot in progress shares it.
  std::shared_ptr<LatencyMonitor> latency_monitor;  // May be null.
};

constinit SessionState trace_state;
constinit SessionState timed_trace_state;

// Written under the lock by the thread that is changing `trace_state`.
constinit SpinLock trace_session_lock;
constinit TraceSession* trace_session = nullptr;

// The lock is taken inside the runtime, where ThreadSanitizer ignores it.
TraceSession* ExchangeSession(TraceSession* session) {
  TsanRelease(&trace_session);
  const RawRuntimeScope scope;
  const SpinLockHolder holder(trace_session_lock);
  return std::exchange(trace_session, session);
}

std::shared_ptr<TraceRecorder> ShareRecorder() {
  const absl::Cleanup acquire = [] { TsanAcquire(&trace_session); };
  const RawRuntimeScope scope;
  const SpinLockHolder holder(trace_session_lock);
  return trace_session == nullptr ? nullptr : trace_session->recorder;
}

absl::Status MakeNoTraceError() {
  return absl::FailedPreconditionError("no trace is being recorded");
}

void WriteRecording(const TraceRecorder& recorder, Nanos window, TraceWriter& writer) {
  Recording recording;
  recorder.CopyTo(recording);
  ConvertRecording(recording, window, writer);
}

void WriteTraceFile(const TraceRecorder& recorder, Nanos window, OutputFile& file) {
  const auto write = [&](std::string_view chunk) { file.Write(chunk); };
  if (file.path().ends_with(".json")) {
    JsonWriter writer(write);
    WriteRecording(recorder, window, writer);
  } else {
    PerfettoWriter writer(write);
    WriteRecording(recorder, window, writer);
  }
}

absl::Status StopRecorderAndWrite(TraceSession& session) {
  RemoveEventListener(*session.recorder);
  WriteTraceFile(*session.recorder, kNever, session.file);
  return session.file.Close();
}

}  // namespace

absl::Status StartTraceSession(std::string_view path, const TraceOptions& options) {
  if (!trace_state.TryBeginStart()) {
    return absl::FailedPreconditionError("a trace is already being recorded");
  }
  absl::Cleanup on_error = [] { trace_state.SetStopped(); };
  auto session = std::make_unique<TraceSession>();
  if (absl::Status status = session->file.Create(path); !status.ok()) return status;
  if (options.on_high_latency != nullptr) {
    absl::StatusOr<std::shared_ptr<LatencyMonitor>> monitor =
        LatencyMonitor::Start(options.latency_threshold.count(), options.on_high_latency);
    if (!monitor.ok()) return monitor.status();
    session->latency_monitor = *std::move(monitor);
  }
  std::move(on_error).Cancel();
  session->recorder = std::make_shared<TraceRecorder>(options.buffer_bytes);
  TraceSession& started = *session;
  ExchangeSession(session.release());
  {
    BestEffortWorldStop stop(StopMode::kAnywhere);
    if (started.latency_monitor != nullptr) AddEventListener(*started.latency_monitor, stop);
    AddEventListener(*started.recorder, stop);
  }
  trace_state.SetRunning();
  return absl::OkStatus();
}

absl::Status StopTraceSession() {
  if (!trace_state.TryBeginStop()) return MakeNoTraceError();
  // This comes first, so that a callback in progress can still write a snapshot.
  if (LatencyMonitor* monitor = trace_session->latency_monitor.get()) {
    RemoveEventListener(*monitor);
    monitor->Stop();
  }
  const std::unique_ptr<TraceSession> session(ExchangeSession(nullptr));
  absl::Status status = StopRecorderAndWrite(*session);
  trace_state.SetStopped();
  return status;
}

absl::Status WriteSessionSnapshot(std::string_view path, Nanos window) {
  const std::shared_ptr<TraceRecorder> recorder = ShareRecorder();
  if (recorder == nullptr) return MakeNoTraceError();
  OutputFile file("trace");
  if (absl::Status status = file.Create(path); !status.ok()) return status;
  WriteTraceFile(*recorder, window, file);
  return file.Close();
}

absl::Status RecordTraceTo(TraceWriter& writer, const Context& context, Duration duration) {
  if (absl::Status status = CheckSessionDuration(duration); !status.ok()) return status;
  if (!timed_trace_state.TryBeginStart()) {
    return absl::FailedPreconditionError("a trace is already being recorded for another caller");
  }
  const absl::Cleanup end_session = [] { timed_trace_state.SetStopped(); };
  const auto recorder = std::make_unique<TraceRecorder>(kTimedTraceBufferBytes);
  {
    BestEffortWorldStop stop(StopMode::kAnywhere);
    AddEventListener(*recorder, stop);
  }
  absl::Status status = Sleep(context, duration);
  RemoveEventListener(*recorder);
  if (status.ok()) WriteRecording(*recorder, kNever, writer);
  return status;
}

// The callback may be waiting for a goroutine that will never run, so this does not wait for it.
void StopTraceSessionAtExit() {
  if (!trace_state.TryBeginStopAtExit()) return;
  if (LatencyMonitor* monitor = trace_session->latency_monitor.get()) RemoveEventListener(*monitor);
  WarnIfError(StopRecorderAndWrite(*trace_session));
}

void WriteTraceAtCrash() {
  if (!trace_state.TryBeginStopAtExit()) return;
  WriteTraceFile(*trace_session->recorder, kNever, trace_session->file);
}

}  // namespace weft::internal
