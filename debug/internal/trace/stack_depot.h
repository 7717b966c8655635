#ifndef WEFT_DEBUG_INTERNAL_TRACE_STACK_DEPOT_H_
#define WEFT_DEBUG_INTERNAL_TRACE_STACK_DEPOT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/atomic.h"

namespace weft::internal {

// Gives small ids to call stacks, so that an event need not hold its stack. It has a fixed
// capacity, takes no lock and does not call malloc. Any thread may call any method.
class StackDepot {
 public:
  StackDepot();
  StackDepot(const StackDepot&) = delete;
  StackDepot& operator=(const StackDepot&) = delete;
  ~StackDepot();

  // Keeps the innermost kMaxFrameCount frames. Returns 0 if there is no room for `stack`.
  std::uint32_t Intern(std::span<const std::uintptr_t> stack);

  // Returns an empty stack for the id 0.
  std::span<const std::uintptr_t> GetStack(std::uint32_t id) const;

 private:
  static constexpr std::size_t kMaxFrameCount = 30;
  static constexpr std::uint32_t kEntryCount = 16'384;
  static constexpr std::uint32_t kMaxProbeCount = 32;

  // All zeros is an empty entry. The thread that sets `hash` writes the other fields.
  struct Entry {
    Atomic<std::uint64_t> hash;       // Stacks with equal hashes count as equal.
    Atomic<std::size_t> frame_count;  // Its release store publishes `frames`.
    std::array<std::uintptr_t, kMaxFrameCount> frames;
  };

  Entry* const entries_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_STACK_DEPOT_H_
