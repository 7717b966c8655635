#ifndef WEFT_STACK_STACK_H_
#define WEFT_STACK_STACK_H_

#include <cstddef>
#include <cstdint>

namespace weft {

inline constexpr std::size_t kMinStackLimit = 16 << 10;
inline constexpr std::size_t kMaxStackLimit = 1 << 30;

// Returns the minimum size of a stack with `limit`. The extra sixteenth is for the frame pointers
// that weft requires, which make small frames larger than in the build that code was sized with.
constexpr std::size_t GetPaddedStackSize(std::size_t limit) { return limit + (limit / 16); }

// The size of the inaccessible range below a stack. It covers the largest buffer that glibc puts on
// a stack; a larger frame needs -fstack-clash-protection. It is a multiple of every page size.
inline constexpr std::size_t kStackGuardSize = 64 << 10;

// The number of bytes below the stack pointer in which the ABI lets a function keep data.
#ifdef __x86_64__
inline constexpr std::size_t kRedZoneSize = 128;
#else
inline constexpr std::size_t kRedZoneSize = 0;
#endif

// An address range with a guard below it. Pages become resident on first access, and the range
// never moves. Its bottom is page-aligned, and the page that contains its top has no other
// contents.
struct Stack {
  explicit operator bool() const { return top != nullptr; }
  std::byte* bottom() const { return top - size; }
  bool Contains(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(bottom()) <
           size;
  }

  std::byte* top = nullptr;  // Aligned to 16 bytes. Frames grow down from here.
  std::uint32_t size = 0;    // The number of usable bytes below `top`.
  std::uint32_t tag = 0;     // Reserved for the allocator that created the stack.
};

}  // namespace weft

#endif  // WEFT_STACK_STACK_H_
