#include "weft/scheduler/internal/lifecycle/settings.h"

#include <chrono>
#include <cstddef>
#include <string_view>

#include "absl/strings/numbers.h"
#include "weft/base/environment.h"
#include "weft/base/escaped_text.h"
#include "weft/base/fatal.h"
#include "weft/base/time.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/options.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

constexpr Duration kMinTimeSlice = std::chrono::microseconds(10);

// Returns 0 if the variable is not set.
int ReadProcsFromEnvironment() {
  const std::string_view setting = GetEnvironmentVariable("WEFT_MAXPROCS");
  if (setting.empty()) return 0;
  int procs = 0;
  if (!absl::SimpleAtoi(setting, &procs) || procs < 1 || procs > kMaxProcs) {
    Fatal("WEFT_MAXPROCS is %s; it must be a whole number from 1 to %d",
          EscapedText(setting, EscapedText::kQuoted).c_str(), kMaxProcs);
  }
  return procs;
}

}  // namespace

Options ResolveOptions(Options options) {
  if (options.procs < 0 || options.procs > kMaxProcs) {
    Fatal("Options::procs is %d; it must be from 1 to %d, or 0 for the default", options.procs,
          kMaxProcs);
  }
  CheckStackLimit("Options::stack_limit", options.stack_limit);
  if (options.max_threads < 1) {
    Fatal("Options::max_threads is %d; it must be at least 1", options.max_threads);
  }
  if (options.time_slice < kMinTimeSlice) {
    Fatal("Options::time_slice is %ld ns; it must be at least 10 us", options.time_slice.count());
  }
  if (options.procs == 0) options.procs = ReadProcsFromEnvironment();
  return options;
}

void CheckStackLimit(const char* option_name, std::size_t limit) {
  if (limit < kMinStackLimit || limit > kMaxStackLimit) {
    Fatal("%s is %zu bytes; it must be from %zu KiB to 1 GiB", option_name, limit,
          kMinStackLimit >> 10);
  }
}

}  // namespace weft::internal
