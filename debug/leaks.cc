#include "weft/debug/leaks.h"

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/leaks/leak_finder.h"
#include "weft/debug/internal/profile/goroutine_profile.h"

namespace weft {
namespace {

using Formatter = std::string (*)(const internal::GoroutineSnapshot& snapshot);

[[gnu::noinline]] absl::StatusOr<std::string> FindAndFormatLeaks(Formatter format,
                                                                 void* stack_pointer) {
  internal::GoroutineSnapshot snapshot;
  if (absl::Status status = AddLeakedGoroutines(snapshot, stack_pointer); !status.ok()) {
    return status;
  }
  return format(snapshot);
}

// Saves the caller's registers in a frame that has no other variables. The search ignores the
// frames below it, whose uninitialized variables may hold stale pointers.
[[gnu::noinline]] absl::StatusOr<std::string> ReportLeaks(Formatter format) {
  __builtin_unwind_init();
  return FindAndFormatLeaks(format, __builtin_alloca(1));
}

}  // namespace

absl::StatusOr<std::string> DumpLeakedGoroutines() {
  return ReportLeaks(&internal::FormatSnapshot);
}

absl::StatusOr<std::string> GetLeakProfile() {
  return ReportLeaks([](const internal::GoroutineSnapshot& snapshot) {
    return EncodeGoroutineProfile(snapshot, "goroutineleak");
  });
}

}  // namespace weft
