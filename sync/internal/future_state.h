#ifndef WEFT_SYNC_INTERNAL_FUTURE_STATE_H_
#define WEFT_SYNC_INTERNAL_FUTURE_STATE_H_

#include <memory>
#include <new>

#include "weft/base/captured_result.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/join.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/completion.h"

namespace weft::internal {

// What a Future shares with its goroutine.
template <class T>
struct FutureState {
  // A small state comes from the runtime's pool. A sanitizer must see each allocation.
  static consteval bool IsPooled() {
    return !kSanitized && sizeof(FutureState) <= sizeof(JoinBlock) &&
           alignof(FutureState) <= alignof(JoinBlock);
  }

  WEFT_ALWAYS_INLINE static FutureState* Create() {
    if constexpr (IsPooled()) {
      return new (AllocateJoinBlock().bytes) FutureState;
    } else {
      return new FutureState;
    }
  }

  // The goroutine must have ended.
  WEFT_ALWAYS_INLINE static void Destroy(FutureState* state) {
    if constexpr (IsPooled()) {
      state->~FutureState();
      FreeJoinBlock(*std::launder(reinterpret_cast<JoinBlock*>(state)));
    } else {
      delete state;
    }
  }

  // Unlike absl::Cleanup, this is always inlined.
  struct ScopedDestroy {
    [[gnu::always_inline]] ~ScopedDestroy() { Destroy(state); }

    FutureState* state;
  };

  // The deleter of a Future that has not taken its result.
  struct JoinAndDestroy {
    [[gnu::noinline]] void operator()(FutureState* state) const {
      if (state->cancel_scope != nullptr) state->cancel_scope->Cancel();
      // A static Future is destroyed after weft::Main has stopped its goroutine.
      if (!IsProcessExiting()) state->completion.Join();
      Destroy(state);
    }
  };

  Completion completion;
  std::unique_ptr<CancelScope> cancel_scope;  // Null unless the function takes a context.
  CapturedResult<T> result;
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_FUTURE_STATE_H_
