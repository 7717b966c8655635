#include "weft/sync/internal/first_failure.h"

#include <atomic>
#include <exception>
#include <memory>
#include <utility>

#include "absl/status/status.h"

namespace weft::internal {

bool FirstFailure::Record(absl::Status error, std::exception_ptr exception) {
  if (has_failed_.exchange(true, std::memory_order_relaxed)) return false;
  std::construct_at(&failure_, std::move(error), std::move(exception));
  return true;
}

absl::Status FirstFailure::RethrowOrGetError() const {
  if (failure_.exception) std::rethrow_exception(failure_.exception);
  return failure_.error;
}

void FirstFailure::DestroyFailure() { std::destroy_at(&failure_); }

}  // namespace weft::internal
