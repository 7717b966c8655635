// The hostile build (--config=hostile) widens race windows: any access to an Atomic may be delayed,
// and the scheduler may end a time slice early. Other builds contain none of this code. The
// environment variable WEFT_HOSTILE_SEED, an integer, selects the random sequence.
#ifndef WEFT_BASE_FAULT_INJECTION_H_
#define WEFT_BASE_FAULT_INJECTION_H_

#include <atomic>
#include <cstdint>

namespace weft::internal {

#ifdef WEFT_HOSTILE

// Returns true with probability 1 / `one_in`. The caller then takes a legal but unfavorable path.
bool ShouldInjectFault(std::uint32_t one_in);

// Randomly spins, yields or sleeps, with the highest probability at rarely executed call sites. It
// preserves errno and is async-signal-safe.
void InjectRandomDelay();

// Each operation is inlined, so that InjectRandomDelay can identify the call site by its return
// address.
template <class T>
class HostileAtomic : public std::atomic<T> {
 public:
  using std::atomic<T>::atomic;
  using std::atomic<T>::operator=;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration
#define WEFT_DELAYED_OPERATION(operation, qualifier)                          \
  template <class... Arguments>                                               \
  [[gnu::always_inline]] auto operation(Arguments&&... arguments) qualifier { \
    const ScopedRandomDelay delay;                                            \
    return std::atomic<T>::operation(static_cast<Arguments&&>(arguments)...); \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  WEFT_DELAYED_OPERATION(load, const)
  WEFT_DELAYED_OPERATION(store, )
  WEFT_DELAYED_OPERATION(exchange, )
  WEFT_DELAYED_OPERATION(compare_exchange_strong, )
  WEFT_DELAYED_OPERATION(compare_exchange_weak, )
  WEFT_DELAYED_OPERATION(fetch_add, )
  WEFT_DELAYED_OPERATION(fetch_sub, )
  WEFT_DELAYED_OPERATION(fetch_and, )
  WEFT_DELAYED_OPERATION(fetch_or, )
#undef WEFT_DELAYED_OPERATION

 private:
  struct ScopedRandomDelay {
    [[gnu::always_inline]] ScopedRandomDelay() { InjectRandomDelay(); }
    [[gnu::always_inline]] ~ScopedRandomDelay() { InjectRandomDelay(); }
  };
};

#else

constexpr bool ShouldInjectFault(std::uint32_t /*one_in*/) { return false; }

#endif

}  // namespace weft::internal

#endif  // WEFT_BASE_FAULT_INJECTION_H_
