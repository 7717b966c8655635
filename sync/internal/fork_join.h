// The primitive under ParallelInvoke, ParallelFor and ParallelReduce.

#ifndef WEFT_SYNC_INTERNAL_FORK_JOIN_H_
#define WEFT_SYNC_INTERNAL_FORK_JOIN_H_

#include "absl/functional/function_ref.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/join.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/sync/internal/completion.h"

namespace weft::internal {

template <class F>
class ForkedTask : LazyTask {
 public:
  [[gnu::always_inline]] explicit ForkedTask(F& body) : body_(body) {
    create_goroutine = [](LazyTask& task) -> Goroutine& {
      return CreateTaskGoroutine(task, &RunAsGoroutine);
    };
    const RuntimeScope scope(CallKind::kKeepsThread);
    OfferTask(scope.thread(), *this);
  }

  // Returns true if the caller must run the body itself. Otherwise waits for it to end.
  WEFT_ALWAYS_INLINE bool WithdrawOrWait() {
    bool is_withdrawn;
    {
      const RuntimeScope scope(CallKind::kMayWait);
      is_withdrawn = TryWithdrawTask(scope.thread(), *this);
    }
    is_withdrawn ? ReleaseWithdrawnTask(*this) : completion_.Wait();
    return is_withdrawn;
  }

 private:
  static void RunAsGoroutine(Goroutine& self) {
    auto& task = static_cast<ForkedTask&>(GetTask(self));
    task.body_(/*is_forked=*/true);
    DestroyLocals(self);
    task.completion_.Signal(/*is_called=*/false);
  }

  F& body_;
  Completion completion_;
};

// Calls `first()` and `second(is_forked)`, which must not throw. If another processor is free or
// `first` waits, `second` runs meanwhile in a new goroutine, and `is_forked` is true. The caller
// must be a goroutine.
template <class F, class G>
WEFT_ALWAYS_INLINE void ForkJoin(F first, G second) {
  ForkedTask<G> task(second);
  first();
  if (task.WithdrawOrWait()) [[likely]] {
    second(/*is_forked=*/false);
  }
}

// For a plain thread. Runs `body`, which must not throw, in a goroutine, and waits for it.
void RunInGoroutine(absl::FunctionRef<void()> body);

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_FORK_JOIN_H_
