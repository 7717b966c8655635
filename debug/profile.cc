#include "weft/debug/profile.h"

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/base/time.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/profile/goroutine_profile.h"
#include "weft/debug/internal/profile/profile_exit.h"
#include "weft/debug/internal/profile/profiler.h"
#include "weft/debug/internal/session.h"
#include "weft/sync/context.h"

namespace weft {
namespace {

using internal::OutputFile;
using internal::Profiler;

struct ProfileSession {
  const char* const description;
  absl::StatusOr<std::unique_ptr<Profiler>> (*const start_profiler)();
  internal::SessionState state{};
  // Owned while `state` is running. They are raw pointers so that no static destructor runs.
  Profiler* profiler = nullptr;
  OutputFile* file = nullptr;
};

// Indexed by ProfileKind.
constinit std::array<ProfileSession, 4> profile_sessions = {{
    {"CPU profile", &internal::StartCpuProfiler},
    {"block profile", &internal::StartBlockProfiler},
    {"mutex profile", &internal::StartMutexProfiler},
    {"wall-clock profile", &internal::StartWallClockProfiler},
}};

ProfileSession& GetProfileSession(ProfileKind kind) {
  const auto index = static_cast<std::size_t>(kind);
  if (index >= profile_sessions.size()) {
    internal::Fatal("the profile's kind is %d; it must be an enumerator of weft::ProfileKind",
                    std::to_underlying(kind));
  }
  return profile_sessions[index];
}

absl::Status MakeBusyError(const ProfileSession& session) {
  return absl::FailedPreconditionError(
      absl::StrCat("a ", session.description, " is already being recorded"));
}

absl::Status StopAndWrite(ProfileSession& session) {
  const std::unique_ptr<Profiler> profiler(std::exchange(session.profiler, nullptr));
  const std::unique_ptr<OutputFile> file(std::exchange(session.file, nullptr));
  profiler->Stop();
  file->Write(profiler->Encode());
  absl::Status status = file->Close();
  session.state.SetStopped();
  return status;
}

}  // namespace

absl::Status StartProfile(ProfileKind kind, std::string_view path) {
  ProfileSession& session = GetProfileSession(kind);
  if (!session.state.TryBeginStart()) return MakeBusyError(session);
  absl::Cleanup on_error = [&] { session.state.SetStopped(); };
  auto file = std::make_unique<OutputFile>(session.description);
  if (absl::Status status = file->Create(path); !status.ok()) return status;
  absl::StatusOr<std::unique_ptr<Profiler>> profiler = session.start_profiler();
  if (!profiler.ok()) return profiler.status();
  std::move(on_error).Cancel();
  session.profiler = profiler->release();
  session.file = file.release();
  session.state.SetRunning();
  return absl::OkStatus();
}

absl::Status StopProfile(ProfileKind kind) {
  ProfileSession& session = GetProfileSession(kind);
  if (session.state.TryBeginStop()) return StopAndWrite(session);
  return absl::FailedPreconditionError(
      absl::StrCat("no ", session.description, " has been started with StartProfile"));
}

absl::StatusOr<std::string> RecordProfile(const Context& context, ProfileKind kind,
                                          AnyDuration duration) {
  if (absl::Status status = internal::CheckSessionDuration(duration); !status.ok()) return status;
  ProfileSession& session = GetProfileSession(kind);
  if (!session.state.TryBeginStart()) return MakeBusyError(session);
  const absl::Cleanup end_session = [&] { session.state.SetStopped(); };
  const absl::StatusOr<std::unique_ptr<Profiler>> profiler = session.start_profiler();
  if (!profiler.ok()) return profiler.status();
  absl::Status status = Sleep(context, duration);
  (*profiler)->Stop();
  if (!status.ok()) return status;
  return (*profiler)->Encode();
}

[[gnu::noinline]] std::string GetGoroutineProfile() {
  internal::GoroutineSnapshot snapshot;
  snapshot.AddAllGoroutines(__builtin_return_address(0));
  return internal::EncodeGoroutineProfile(snapshot, "goroutine");
}

void internal::StopProfilesAtExit() {
  for (ProfileSession& session : profile_sessions) {
    if (session.state.TryBeginStopAtExit()) WarnIfError(StopAndWrite(session));
  }
}

}  // namespace weft
