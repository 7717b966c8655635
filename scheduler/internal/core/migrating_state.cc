#include "weft/scheduler/internal/core/migrating_state.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <clocale>
#include <csignal>
#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_mask.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/syscall/thread_owned_state.h"

namespace weft::internal {

constexpr std::size_t kMaxBindings = 16;

// The calling thread's instance of each variable. A goroutine fills it in outside the runtime,
// because the first use of a thread-local variable may allocate.
struct ThreadAddresses {
  std::size_t count = 0;
  std::array<void*, kMaxBindings> addresses{};
};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadAddresses thread_addresses;

namespace {

// Filled in order, and never cleared.
constinit std::array<std::atomic<const ThreadLocalBinding*>, kMaxBindings> bindings{};

// It is not inlined, because the compiler would reuse the address after a context switch.
[[gnu::noinline]] ThreadAddresses& GetThreadAddresses() {
  CompilerFence();
  return thread_addresses;
}

// Saves the first `count` variables during `wait`.
void SaveThreadLocalsDuring(std::size_t count, absl::FunctionRef<void()> wait) {
  if (count == 0) return wait();
  bindings[count - 1]
      .load(std::memory_order_relaxed)
      ->save_during(GetThreadAddresses().addresses[count - 1],
                    [&] { SaveThreadLocalsDuring(count - 1, wait); });
}

// The state that the libc wrappers have reported as modified.
class SavedLibcState {
 public:
  // Moves the calling thread's state to this object, and gives the thread its default state.
  explicit SavedLibcState(const Machine& machine) {
    ThreadState& thread = machine.thread();
    if ((thread.modified_state & kLocaleModified) != 0) {
      const locale_t locale = uselocale(LC_GLOBAL_LOCALE);
      if (locale != LC_GLOBAL_LOCALE) locale_ = locale;
    }
    if ((thread.modified_state & kSignalMaskModified) != 0) {
      const SignalMask mask = ChangeSignalMask(SIG_SETMASK, machine.default_signal_mask);
      if (mask != machine.default_signal_mask) signal_mask_ = mask;
    }
    thread.modified_state = 0;
  }

  void Restore() const {
    if (locale_ != nullptr) uselocale(locale_);
    if (signal_mask_) {
      ChangeSignalMask(SIG_SETMASK, *signal_mask_);
      CurrentThread().modified_state |= kSignalMaskModified;
    }
  }

 private:
  locale_t locale_ = nullptr;
  std::optional<SignalMask> signal_mask_;
};

}  // namespace

void AddThreadLocalBinding(const ThreadLocalBinding& binding) {
  const bool added = std::ranges::any_of(bindings, [&](auto& slot) {
    const ThreadLocalBinding* existing = nullptr;
    return slot.compare_exchange_strong(existing, &binding) || existing == &binding;
  });
  if (!added) Fatal("a program can have at most %zu MigratingThreadLocal variables", kMaxBindings);
  EnableSlowSwitch(kMigratingThreadLocals);
  ResolveThreadLocalAddresses();
}

bool HasPendingBlockedSignal(const Machine& machine) {
  return (machine.thread().modified_state & kSignalMaskModified) != 0 &&
         (GetPendingSignals() & ~machine.default_signal_mask) != 0;
}

void CallWithStateSaved(Machine& machine, absl::FunctionRef<void()> switch_context) {
  const SavedLibcState libc_state(machine);
  if ((GetSlowSwitchReasons() & kMigratingThreadLocals) == 0) {
    switch_context();
    libc_state.Restore();
    return;
  }
  // The goroutine has no values yet in variables that this thread has not resolved.
  const ScopedTsanIgnoreAccesses tsan_ignore;
  SaveThreadLocalsDuring(GetThreadAddresses().count, [&] {
    switch_context();
    libc_state.Restore();
    CurrentThread().LeaveRuntime();
    const ErrnoSaver errno_saver;
    ResolveThreadLocalAddresses();
  });
  if (!CurrentThread().TryEnterRuntime()) ServeRequests(CallKind::kKeepsThread);
}

void ResolveThreadLocalAddresses() {
  ThreadAddresses& thread = GetThreadAddresses();
  for (; thread.count < kMaxBindings; ++thread.count) {
    const ThreadLocalBinding* binding = bindings[thread.count].load(std::memory_order_acquire);
    if (binding == nullptr) break;
    thread.addresses[thread.count] = binding->get_address();
  }
}

void ResetMigratingState() {
  for (std::size_t i = GetThreadAddresses().count; i-- > 0;) {
    bindings[i].load(std::memory_order_relaxed)->reset();
  }
  std::ignore = SavedLibcState(*GetMachine(CurrentThread()));
}

}  // namespace weft::internal
