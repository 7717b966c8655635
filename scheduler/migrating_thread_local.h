#ifndef WEFT_SCHEDULER_MIGRATING_THREAD_LOCAL_H_
#define WEFT_SCHEDULER_MIGRATING_THREAD_LOCAL_H_

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/scheduler/extension/current.h"

namespace weft {

// Makes an existing thread-local variable follow the goroutine that uses it. It is for libraries
// that keep request context in one, such as spdlog's mapped diagnostic context. For a variable of
// your own, GoroutineLocal and InheritedLocal are faster.
//
//   const weft::MigratingThreadLocal<spdlog::mdc::get_context> mdc;  // At namespace scope.
//
// `kAccessor` returns a reference to the calling thread's instance. From the construction of this
// object until the process ends, each goroutine starts with a value-initialized instance, and no
// other goroutine sees its changes. Construct it before the goroutines that use the variable start.
// A program can have 16, and each makes every wait slower.
//
// Within one function, a compiler may reuse the address of a thread-local variable after a wait,
// when it belongs to another goroutine. A function that waits must therefore reach the variable
// through `*` or `->` on this object, or through a call that is not inlined.
//
// The value is swapped inside the runtime, so constructing an empty one and swapping must not
// allocate, lock or wait. The standard containers other than std::deque qualify.
template <auto kAccessor>
class MigratingThreadLocal {
 public:
  using Value = std::remove_reference_t<decltype(kAccessor())>;

  static_assert(std::is_lvalue_reference_v<decltype(kAccessor())>,
                "MigratingThreadLocal's accessor must return a reference to the variable");
  static_assert(std::is_nothrow_default_constructible_v<Value> &&
                    std::is_nothrow_swappable_v<Value>,
                "a MigratingThreadLocal's type needs a noexcept default constructor and swap");

  MigratingThreadLocal() { internal::AddThreadLocalBinding(kBinding); }

  // The result is valid until the caller's next wait.
  Value& operator*() const { return *operator->(); }
  Value* operator->() const { return static_cast<Value*>(GetAddress()); }

 private:
  // The fence keeps the compiler from treating this as a function whose result cannot change.
  [[gnu::noinline]] static void* GetAddress() {
    internal::CompilerFence();
    return std::addressof(kAccessor());
  }

  static void SaveDuring(void* address, absl::FunctionRef<void()> wait) {
    Value saved{};
    std::ranges::swap(saved, *static_cast<Value*>(address));
    wait();
    std::ranges::swap(saved, *static_cast<Value*>(GetAddress()));
  }

  static void Reset() {
    Value discarded{};
    std::ranges::swap(discarded, *static_cast<Value*>(GetAddress()));
  }

  static constexpr internal::ThreadLocalBinding kBinding = {&GetAddress, &SaveDuring, &Reset};
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_MIGRATING_THREAD_LOCAL_H_
