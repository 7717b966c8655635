// A model checker that runs a few threads of production code in every interleaving that the memory
// model allows.
//
// Each thread is a fiber that is suspended before each operation of base/atomic.h. A state consists
// of the bytes of the shared object, the store buffers and the live part of each stack. The search
// is depth-first: it restores a state, takes one step, and skips states that it has already
// visited.
#ifndef WEFT_VERIFY_EXPLORER_H_
#define WEFT_VERIFY_EXPLORER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "weft/base/clock.h"

namespace weft::verify {

// A fault that is injected into every function whose signature contains `function`, to confirm that
// a check detects it.
struct Fault {
  enum class Kind : std::uint8_t { kNone, kDropFence, kDropWake, kOverrideLoad };

  Kind kind = Kind::kNone;
  const char* function = "";
  std::memory_order order{};
  std::uint64_t value = 0;
};

// Removes the function's fences. A HeavyFence still fences its caller.
inline Fault DropFence(const char* function) { return {Fault::Kind::kDropFence, function}; }
inline Fault DropWake(const char* function) { return {Fault::Kind::kDropWake, function}; }
// Makes each of the function's loads with ordering `order` return `value`, as if the check that
// uses it were missing.
inline Fault OverrideLoad(const char* function, std::memory_order order, std::uint64_t value = 0) {
  return {Fault::Kind::kOverrideLoad, function, order, value};
}

struct ExploreOptions {
  Fault fault{};
  // A futex wait whose deadline is no later than this may time out at any step. A later deadline
  // never expires, so that a timeout cannot hide a lost wake-up.
  Nanos max_expiring_deadline = -1;
};

struct ExploreResult {
  std::string failure;  // Empty if no check failed.
  std::string trace;    // The steps that led to the failure.
  std::size_t state_count = 0;
};

inline constexpr const char* kDeadlock = "deadlock";

using ThreadBody = std::function<void()>;

ExploreResult ExploreBytes(std::span<std::byte> shared, const std::vector<ThreadBody>& threads,
                           const ThreadBody& at_end, const ExploreOptions& options);

// Explores every interleaving of `threads`. Everything that they modify, except their own locals,
// must be inside `shared`, so they must not allocate. `at_end` runs in each state in which all of
// them have finished.
template <class Shared>
ExploreResult Explore(
    Shared& shared, const ExploreOptions& options, const std::vector<ThreadBody>& threads,
    const ThreadBody& at_end = [] {}) {
  return ExploreBytes(std::as_writable_bytes(std::span(&shared, 1)), threads, at_end, options);
}

// Ends the exploration with `failure`. Call it from one of the threads or from `at_end`.
[[noreturn]] void Fail(const char* failure);
inline void Require(bool condition, const char* failure) {
  if (!condition) Fail(failure);
}

}  // namespace weft::verify

#endif  // WEFT_VERIFY_EXPLORER_H_
