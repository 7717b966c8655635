// Makes weft::Main flush glog's files before it ends the process, if the program uses glog.
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal {

// google::FlushLogFiles, whose parameter became an enum in glog 0.7. The references are weak so
// that they do not link glog, two copies of which abort a process when they register their flags.
[[gnu::weak]] void FlushGlog06Files(int severity) asm("_ZN6google13FlushLogFilesEi");
[[gnu::weak]] void FlushGlog07Files(int severity) asm(
    "_ZN6google13FlushLogFilesENS_11LogSeverityE");

namespace {

constexpr int kGlogInfoSeverity = 0;

[[gnu::constructor(102)]] void InstallLogFlush() {
  observer.on_exit = [] {
    if (&FlushGlog06Files != nullptr) FlushGlog06Files(kGlogInfoSeverity);
    if (&FlushGlog07Files != nullptr) FlushGlog07Files(kGlogInfoSeverity);
  };
}

}  // namespace
}  // namespace weft::internal
