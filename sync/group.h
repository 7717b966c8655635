#ifndef WEFT_SYNC_GROUP_H_
#define WEFT_SYNC_GROUP_H_

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "weft/base/platform.h"
#include "weft/scheduler/go_options.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/first_failure.h"
#include "weft/sync/internal/spawn_with_epilogue.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/wait_group.h"

namespace weft {

// A set of goroutines that end with a scope, like Go's errgroup. The first error or exception
// cancels the group's context, and is what Wait reports.
//
//   weft::Group group(context);
//   group.SetLimit(8);
//   for (const Url& url : urls) group.Go([&url](weft::Context c) { return Fetch(c, url); });
//   return group.Wait();
//
// A function takes the group's Context or nothing, and returns absl::Status or nothing. It may
// start more goroutines in the group.
class Group {
 public:
  explicit Group(const Context& parent = Context::Background());
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  // Cancels the context and waits for the goroutines. Only Wait reports an error or an exception.
  ~Group();

  // The context ends at the first failure, with the parent, or when Wait has seen every goroutine
  // end.
  Context context() const { return context_; }

  // Lets at most `max_running` goroutines run at once; a negative number means no limit. It is a
  // fatal error to pass zero, or to call this while goroutines of the group are running.
  void SetLimit(int max_running);

  // Runs `f` as a goroutine. At the limit it waits for another goroutine to end. If the group is
  // cancelled first, `f` is not run and Wait returns an error.
  template <class F>
  WEFT_ALWAYS_INLINE void Go(F f) {
    if (AcquirePermit()) StartGoroutine(nullptr, std::move(f));
  }
  template <class F>
  WEFT_ALWAYS_INLINE void Go(const GoOptions& options, F f) {
    if (AcquirePermit()) StartGoroutine(&options, std::move(f));
  }

  // Like Go, but returns false at the limit, and in that case does not move from `f`.
  template <class F>
  [[nodiscard]] WEFT_ALWAYS_INLINE bool TryGo(F&& f) {
    return TryAcquirePermit() && StartGoroutine(nullptr, std::forward<F>(f));
  }
  template <class F>
  [[nodiscard]] WEFT_ALWAYS_INLINE bool TryGo(const GoOptions& options, F&& f) {
    return TryAcquirePermit() && StartGoroutine(&options, std::forward<F>(f));
  }

  // Waits for all the goroutines. Returns the first error, or rethrows the first exception.
  absl::Status Wait();
  // If `context` ends first, returns its status, and the goroutines continue.
  absl::Status Wait(const Context& context);

 private:
  bool AcquirePermit() { return !permits_ || AcquirePermitSlow(); }
  bool AcquirePermitSlow();
  bool TryAcquirePermit() { return !permits_ || permits_->TryAcquire(); }

  // The caller has acquired a permit. It always returns true.
  template <class F>
  WEFT_ALWAYS_INLINE bool StartGoroutine(const GoOptions* options, F&& f) {
    wait_group_.Add();
    const auto epilogue = [this](bool is_called) { FinishGoroutine(is_called); };
    absl::Cleanup cleanup = [&] {
      epilogue(/*is_called=*/false);
    };  // Copying or moving `f` may throw.
    auto body = [this, f = std::forward<F>(f)]() mutable { RunAndRecordFailure(f); };
    std::move(cleanup).Cancel();
    internal::SpawnWithEpilogue(&wait_group_, options, body, epilogue);
    return true;
  }

  template <class F>
  void RunAndRecordFailure(F& f) {
    const bool is_first_failure = failure_.Run([&] {
      if constexpr (std::is_invocable_v<F&, const Context&>) {
        return std::invoke(f, context_);
      } else {
        static_assert(std::is_invocable_v<F&>,
                      "a Group's function takes a weft::Context or nothing");
        return std::invoke(f);
      }
    });
    if (is_first_failure) scope_.Cancel(failure_.error());
  }

  void FinishGoroutine(bool is_called);
  absl::Status CancelAndGetResult();

  CancelScope scope_;
  const Context context_;
  std::optional<Semaphore> permits_;  // Replaced only while no goroutine is running.

  internal::FirstFailure failure_;  // Written only by callers that `wait_group_` counts.

  // Declared last, so that the destructor waits before it destroys the other fields.
  WaitGroup wait_group_;
};

}  // namespace weft

#endif  // WEFT_SYNC_GROUP_H_
