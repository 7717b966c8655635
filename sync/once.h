#ifndef WEFT_SYNC_ONCE_H_
#define WEFT_SYNC_ONCE_H_

#include <atomic>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/discard_result.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"

namespace weft {

// Runs one function once. Unlike with std::call_once, goroutines that wait for it do not block
// their threads. It may be destroyed as soon as the last Do returns.
class Once {
 public:
  constexpr Once() = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;

  // Calls `f` if no call has completed, and returns only when one has. If `f` throws, the exception
  // reaches this caller and the next caller tries again. It is a fatal error for `f` to call Do on
  // this Once.
  template <class F>
  void Do(F&& f) {
    if (!LoadDone()) [[unlikely]] {
      DoSlow(nullptr, std::forward<F>(f));
    }
  }
  // Returns the context's status if the context ends while another caller's function is running.
  template <class F>
  absl::Status Do(const Context& context, F&& f) {
    if (done() || DoSlow(internal::GetContextState(context), std::forward<F>(f))) {
      return absl::OkStatus();
    }
    return context.status();
  }

  // Returns whether a call has completed. If so, its effects are visible to the caller.
  bool done() const {
    internal::PollRequests(internal::CallKind::kKeepsThread);
    return LoadDone();
  }

 private:
  enum class BeginResult { kShouldRun, kAlreadyCompleted, kContextDone };

  // The acquire load pairs with EndCall.
  bool LoadDone() const { return done_.load(std::memory_order_acquire); }

  template <class F>
  bool DoSlow(internal::ContextState* context, F&& f) {
    if (const BeginResult result = BeginCall(context); result != BeginResult::kShouldRun) {
      return result == BeginResult::kAlreadyCompleted;
    }
    bool completed = false;
    const absl::Cleanup cleanup = [&] { EndCall(completed); };
    internal::InvokeAndDiscardResult(std::forward<F>(f));
    completed = true;
    return true;
  }

  // Waits while another caller's function is running.
  BeginResult BeginCall(internal::ContextState* context);
  void EndCall(bool completed);

  // Setting it is the runner's last access to this object. Any thread may read it.
  internal::Atomic<bool> done_{false};
  // `lock_` guards these fields.
  bool completed_ = false;
  const void* runner_ = nullptr;  // The goroutine or thread whose function is running.
  internal::WaitQueue waiters_;
  internal::BiasedLock<internal::LockRank::kWaitQueue> lock_;
};

}  // namespace weft

#endif  // WEFT_SYNC_ONCE_H_
