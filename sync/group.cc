#include "weft/sync/group.h"

#include <utility>

#include "absl/status/status.h"
#include "weft/base/fatal.h"
#include "weft/sync/context.h"

namespace weft {

Group::Group(const Context& parent) : scope_(parent), context_(scope_.context()) {}

Group::~Group() { scope_.Cancel(); }

void Group::SetLimit(int max_running) {
  if (max_running == 0) {
    internal::Fatal("Group::SetLimit(0) would let nothing run; a negative limit means no limit");
  }
  if (!wait_group_.TryWait()) {
    internal::Fatal("Group::SetLimit was called while goroutines of the group are running");
  }
  permits_.reset();
  if (max_running > 0) permits_.emplace(max_running);
}

absl::Status Group::Wait() {
  wait_group_.Wait();
  return CancelAndGetResult();
}

absl::Status Group::Wait(const Context& context) {
  if (absl::Status status = wait_group_.Wait(context); !status.ok()) return status;
  return CancelAndGetResult();
}

bool Group::AcquirePermitSlow() {
  absl::Status status = permits_->Acquire(context_);
  if (status.ok()) return true;
  // The function will not run, so Wait must not report success.
  wait_group_.Add();
  if (failure_.Record(std::move(status))) scope_.Cancel(failure_.error());
  wait_group_.Done();
  return false;
}

void Group::FinishGoroutine(bool is_called) {
  if (permits_) permits_->Release();
  if (!is_called) wait_group_.Done();  // Otherwise WaitGroup::Wait subtracts it.
}

absl::Status Group::CancelAndGetResult() {
  scope_.Cancel();
  return failure_.GetOutcome();
}

}  // namespace weft
