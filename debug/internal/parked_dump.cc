#include "weft/debug/internal/parked_dump.h"

#include <span>
#include <string>
#include <vector>

#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {

std::string DumpParkedGoroutines(std::span<Goroutine* const> goroutines) {
  std::vector<Goroutine*> batch(goroutines.begin(), goroutines.end());
  GoroutineSnapshot snapshot;
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    snapshot.AddParked(batch, /*is_quiescent=*/true);
  }
  return FormatSnapshot(snapshot);
}

}  // namespace weft::internal
