// Creating goroutines. A small closure is stored in the goroutine record, and the goroutine gets a
// stack only when it first runs, so spawning one touches no stack and calls no allocator.

#ifndef WEFT_SCHEDULER_EXTENSION_SPAWN_H_
#define WEFT_SCHEDULER_EXTENSION_SPAWN_H_

#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/base/discard_result.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"  // IWYU pragma: export
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/timer_entry.h"

namespace weft::internal {

// Call it outside the runtime, before the goroutine starts.
void ApplyOptions(Goroutine& goroutine, const GoOptions& options);

template <class F>
inline constexpr bool kFitsInGoroutine =
    sizeof(F) <= Goroutine::kClosureSize && alignof(F) <= Goroutine::kClosureAlignment &&
    std::is_nothrow_move_constructible_v<F>;

// Points to a closure that is too large for the record, or whose move constructor may throw.
template <class F>
struct BoxedClosure {
  void operator()() const {
    const std::unique_ptr<F> owner(closure);
    internal::InvokeAndDiscardResult(*closure);
  }

  F* closure;
};

// A closure whose `epilogue` is called after `body` has returned, and after `body` and the
// goroutine's locals have been destroyed. Its argument says whether CallChildren ran the goroutine.
template <class F, class Epilogue>
struct ClosureWithEpilogue {
  void operator()() { internal::InvokeAndDiscardResult(body); }

  F body;
  Epilogue epilogue;
};

struct NoEpilogue {};

template <class F>
NoEpilogue GetEpilogue(const F& /*closure*/) {
  return {};
}
template <class F, class Epilogue>
Epilogue GetEpilogue(const ClosureWithEpilogue<F, Epilogue>& closure) {
  return closure.epilogue;
}
template <class F>
auto GetEpilogue(const BoxedClosure<F>& boxed) {
  return internal::GetEpilogue(*boxed.closure);
}

// The timer of a wait shares its storage with the closure. Moving the closure out and destroying
// the original runs user code, which may wait, so for that scope the timer is stored here.
class ScopedSpareTimer {
 public:
  [[gnu::always_inline]] explicit ScopedSpareTimer(Goroutine& self) : self_(self) {
    self.spare_timer = &timer_;
    self.moving_closure = true;
  }
  ScopedSpareTimer(const ScopedSpareTimer&) = delete;
  ScopedSpareTimer& operator=(const ScopedSpareTimer&) = delete;
  [[gnu::always_inline]] ~ScopedSpareTimer() { self_.moving_closure = false; }

 private:
  Goroutine& self_;
  union {
    WaitTimer timer_;
  };
};

template <class F>
WEFT_ALWAYS_INLINE F TakeClosure(Goroutine& self, F& stored) {
  if constexpr (std::is_trivially_copyable_v<F>) {
    return std::move(stored);
  } else {
    const ScopedSpareTimer spare_timer(self);
    const absl::Cleanup cleanup = [&] { stored.~F(); };
    return std::move(stored);
  }
}

// The Goroutine::Entry for a closure of type F.
template <class F>
void InvokeClosure(Goroutine& self) {
  TsanIgnoreAccessesBegin();  // The goroutine record is reused.
  F& stored = *std::launder(reinterpret_cast<F*>(self.closure));
  [[maybe_unused]] const auto epilogue = internal::GetEpilogue(stored);
  {
    F closure = internal::TakeClosure(self, stored);
    TsanIgnoreAccessesEnd();
    internal::InvokeAndDiscardResult(closure);
  }
  if constexpr (std::is_invocable_v<decltype(epilogue), bool>) {
    DestroyLocals(self);
    epilogue(!kSanitized && self.is_called);
  }
}

// Returns a goroutine, not yet started, that will run `closure`. Call it outside the runtime.
template <class F>
WEFT_ALWAYS_INLINE Goroutine& CreateGoroutine(F& closure) {
  static_assert(std::is_invocable_v<F&>, "a goroutine's function takes no arguments");
  if constexpr (kFitsInGoroutine<F>) {
    Goroutine* goroutine;
    {
      const RuntimeScope scope(CallKind::kKeepsThread);
      goroutine = &AllocateGoroutine(scope.thread(), &InvokeClosure<F>);
    }
    const ScopedTsanIgnoreAccesses tsan_ignore;  // The goroutine record is reused.
    new (goroutine->closure) F(std::move(closure));
    goroutine->tsan_token.ResetAndRelease();
    return *goroutine;
  } else {
    BoxedClosure<F> boxed{new F(std::move(closure))};
    return CreateGoroutine(boxed);
  }
}

// Creates and starts a goroutine. `options` and `join_key` may be null; see StartGoroutine. Call it
// outside the runtime.
template <class F>
WEFT_ALWAYS_INLINE void Spawn(const GoOptions* options, F& closure,
                              const void* join_key = nullptr) {
  if constexpr (kFitsInGoroutine<F> && std::is_trivially_move_constructible_v<F> &&
                std::is_invocable_v<F&> && !kThreadSanitizer) {
    if (options == nullptr) {
      // Moving this closure runs no user code, so one RuntimeScope suffices.
      const RuntimeScope scope(CallKind::kKeepsThread);
      const Machine* const machine = GetMachine(scope.thread());
      Goroutine& record = TakeRecord(machine);
      new (record.closure) F(std::move(closure));
      return InitializeAndStart(machine, record, &InvokeClosure<F>, join_key);
    }
  }
  Goroutine& goroutine = CreateGoroutine(closure);
  if (options != nullptr) ApplyOptions(goroutine, *options);
  const RuntimeScope scope(CallKind::kKeepsThread);
  StartGoroutine(scope.thread(), goroutine, join_key);
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_SPAWN_H_
