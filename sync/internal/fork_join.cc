#include "weft/sync/internal/fork_join.h"

#include "absl/functional/function_ref.h"
#include "weft/sync/internal/completion.h"
#include "weft/sync/internal/spawn_with_epilogue.h"

namespace weft::internal {

void RunInGoroutine(absl::FunctionRef<void()> body) {
  Completion completion;
  SpawnWithEpilogue(&completion, nullptr, body,
                    [&completion](bool is_called) { completion.Signal(is_called); });
  completion.Wait();
}

}  // namespace weft::internal
