// The word inside a Ptr: an address, with tag bits above it. Each write to it goes through the
// barrier that write_barrier.h describes.
//
// The constructor determines from the pointer's own address how the collector will find it. A
// pointer in a collected object, or on the stack of the goroutine that constructs it, is scanned. A
// pointer anywhere else is a root, and increments its target's root count. The tag bits record
// which case applies.

#ifndef WEFT_GC_INTERNAL_TAGGED_POINTER_H_
#define WEFT_GC_INTERNAL_TAGGED_POINTER_H_

#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/write_barrier.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

class TaggedPointer {
 public:
  static constexpr int kAddressBits = 48;
  static constexpr std::uintptr_t kAddressMask = (std::uintptr_t{1} << kAddressBits) - 1;

  [[gnu::always_inline]] TaggedPointer() {
    if (IsInUntaggedLocation()) [[likely]] {
      StoreWord(0);
    } else {
      InitializeSlow(0);
    }
  }

  // Another reference must keep the object at `address` alive during these two calls.
  [[gnu::always_inline]] explicit TaggedPointer(std::uintptr_t address) {
    if (IsInUntaggedLocation()) [[likely]] {
      StoreWithBarrier(address);
    } else {
      InitializeSlow(address);
    }
  }

  WEFT_ALWAYS_INLINE void Assign(std::uintptr_t address) {
    if (NeedsSlowPath(LoadWord())) [[unlikely]] {
      AssignSlow(address);
    } else {
      StoreWithBarrier(address);
    }
  }

  TaggedPointer(const TaggedPointer&) = delete;
  TaggedPointer& operator=(const TaggedPointer&) = delete;

  [[gnu::always_inline]] ~TaggedPointer() {
    const std::uintptr_t word = LoadWord();
    if (word == 0) return;
    if (NeedsSlowPath(word)) [[unlikely]] {
      DestroySlow();
    }
    StoreWord(0);  // Otherwise a conservative scan would still find the address.
  }

  WEFT_ALWAYS_INLINE std::uintptr_t address() const { return LoadWord() & kAddressMask; }

  // Makes this pointer null, after its address has been stored in another pointer.
  WEFT_ALWAYS_INLINE void ClearAfterMove() {
    if (LoadWord() > kAddressMask) [[unlikely]] {
      AssignSlow(0);
    } else {
      StoreWord(0);
    }
  }

  // Points this null pointer at an object that needs no shading. The caller must prevent marking
  // from starting or ending during the call.
  void AssignWithoutBarrier(std::uintptr_t address);
  // Like AssignWithoutBarrier, but requires IsUntaggedNull() and that WriteBarrier::kVerify is off.
  WEFT_ALWAYS_INLINE void AssignWithoutBarrierFast(std::uintptr_t address) { StoreWord(address); }
  WEFT_ALWAYS_INLINE bool IsUntaggedNull() const { return LoadWord() == 0; }

  // Prepares a member of a dead object for that object's destructor. Removes the tags, because the
  // member's pointer flag is no longer needed, and clears the address unless `keep_address`.
  void PrepareForDestructor(bool keep_address) { StoreWord(keep_address ? address() : 0); }

  // Returns whether `word`, read from `location`, is a TaggedPointer that was written while
  // WriteBarrier::kVerify was on.
  static bool HasLocationTag(const void* location, std::uintptr_t word) {
    return (word & ~(kMemberTag | kAddressMask)) == ComputeLocationTag(location);
  }

 private:
  static constexpr std::uintptr_t kRootTag = std::uintptr_t{1} << 63;
  // The pointer is in a kDestructible object, and its entry in PageMap::pointer_flags is set.
  static constexpr std::uintptr_t kMemberTag = std::uintptr_t{1} << 62;

  // Returns tag bits that depend on `location`, by which VerifyMarks distinguishes a pointer from a
  // stale copy of it.
  static std::uintptr_t ComputeLocationTag(const void* location);

  WEFT_ALWAYS_INLINE static std::uint32_t LoadBarrierFlags() {
    return write_barrier.flags.load(std::memory_order_relaxed);
  }

  WEFT_ALWAYS_INLINE static bool NeedsSlowPath(std::uintptr_t word) {
    return ((word >> kAddressBits) | LoadBarrierFlags()) != 0;
  }

  // Returns whether this pointer is in a kScan object or on the calling goroutine's own stack,
  // where it is scanned and needs no tag. It is not const because constructors call it first, and
  // GCC warns that a const method may read an uninitialized object.
  WEFT_ALWAYS_INLINE bool IsInUntaggedLocation() {
    const auto location = reinterpret_cast<std::uintptr_t>(this);
    if (location - write_barrier.heap_base.load(std::memory_order_relaxed) < kArenaBytes) {
      return true;
    }
    const Goroutine* goroutine = CurrentGoroutine();
    return goroutine != nullptr &&
           reinterpret_cast<std::uintptr_t>(goroutine->stack.top) - location <=
               goroutine->stack.size;
  }

  WEFT_ALWAYS_INLINE std::uintptr_t LoadWord() const { return word_; }
  WEFT_ALWAYS_INLINE void StoreWord(std::uintptr_t word) { word_ = word; }

  WEFT_ALWAYS_INLINE void StoreWithBarrier(std::uintptr_t word) {
    StoreWord(word);
    CompilerFence();
    if (LoadBarrierFlags() != 0) [[unlikely]] {
      RunInsertionBarrier();
    }
  }

  void InitializeSlow(std::uintptr_t address);
  void RunInsertionBarrier();
  void AssignSlow(std::uintptr_t address);
  void DestroySlow();

  // Volatile keeps the word in memory for the pointer's whole lifetime, whatever values the
  // compiler derives from it. An atomic would too, but would hide the program's data races from
  // ThreadSanitizer.
  volatile std::uintptr_t word_;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_TAGGED_POINTER_H_
