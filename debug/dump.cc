#include "weft/debug/dump.h"

#include <string>

#include "weft/debug/internal/crash_dump.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/goroutine_snapshot.h"

namespace weft {

[[gnu::noinline]] std::string DumpGoroutines() {
  internal::GoroutineSnapshot snapshot;
  snapshot.AddAllGoroutines(__builtin_return_address(0));
  return internal::FormatSnapshot(snapshot);
}

[[gnu::noinline]] void PrintGoroutines() { internal::PrintCrashDump(__builtin_return_address(0)); }

}  // namespace weft
