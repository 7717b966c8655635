#ifndef WEFT_STACK_ALLOCATOR_H_
#define WEFT_STACK_ALLOCATOR_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/stack/stack.h"

namespace weft {

struct StackStats {
  std::size_t stacks_in_use = 0;   // Allocated and not yet freed, including cached stacks.
  std::size_t reserved_bytes = 0;  // Address space, including guards and free stacks.
  std::size_t resident_bytes = 0;  // Resident stack pages, excluding page tables.
};

// The interface of a stack allocator. Every method is thread-safe, preserves errno unless it fails,
// and calls neither malloc nor anything else that acquires a lock that user code can hold.
// Destroying an allocator unmaps all of its stacks, including those that were not freed.
class StackAllocator {
 public:
  virtual ~StackAllocator() = default;

  virtual const char* name() const = 0;

  // Fills a prefix of `stacks` with stacks of at least `limit` bytes, and returns its length.
  // Returns 0 and sets errno only if there is no memory for one stack, or if `limit` exceeds
  // kMaxStackLimit (EINVAL). A `limit` below kMinStackLimit is raised to that value.
  virtual std::size_t Allocate(std::size_t limit, std::span<Stack> stacks) = 0;
  // No code may be running on `stacks`, and none of them may be armed or packed.
  virtual void Free(std::span<const Stack> stacks) = 0;

  // Releases to the kernel the memory of free stacks that have not been used since the previous
  // call. Returns whether a later call may have more to do.
  virtual bool Trim() = 0;

  // Queries the kernel about every stack, so use it for reports and not on hot paths.
  virtual StackStats Measure() = 0;

  // Visits address ranges that contain only stacks, in use or free, and their bookkeeping. A scan
  // for pointers skips them. An allocator may omit any range.
  virtual void ForEachMapping(absl::FunctionRef<void(std::span<const std::byte>)> /*visit*/) {}

  // Returns true only if every guard is a guard region (MADV_GUARD_INSTALL), which persists across
  // mprotect. StackPacker can then treat adjacent stacks as one address range.
  virtual bool uses_guard_regions() const { return false; }

  // If this returns true, a stack is guaranteed to have its guard only between Arm and Disarm, so
  // run on it only then. The pairs nest, and may overlap on different threads.
  virtual bool needs_arming() const { return false; }
  virtual void Arm(const Stack& /*stack*/) {}
  virtual void Disarm(const Stack& /*stack*/) {}
  // Like Arm, but returns false where that is a fatal error: the process has no mappings left.
  virtual bool TryArm(const Stack& stack) {
    Arm(stack);
    return true;
  }
  // Sets how many stacks keep their guards, unless more are armed.
  virtual void LimitGuards(std::size_t /*max_count*/) {}

  // Tries to omit all but the top `retained_bytes` of `stack` from core files. If it returns true,
  // call IncludeInCoreDump before running on the stack or freeing it.
  virtual bool ExcludeFromCoreDump(const Stack& /*stack*/, std::size_t /*retained_bytes*/) {
    return false;
  }
  virtual void IncludeInCoreDump(const Stack& /*stack*/) {}
};

// Defined by the implementation that the program links.
std::unique_ptr<StackAllocator> MakeStackAllocator();

}  // namespace weft

#endif  // WEFT_STACK_ALLOCATOR_H_
