// The state of the write barrier, which TaggedPointer implements.
//
// Go has no barrier on stack writes. In C++ any thread can reach a pointer on any stack through a
// reference, so during marking every TaggedPointer shades each address that is stored in it (an
// insertion barrier). A pointer that is not written keeps its value until it is scanned. Therefore
// every object that a pointer holds is marked, and no stack is scanned twice. A pointer also shades
// the address that it drops (a deletion barrier), which protects raw pointers that a goroutine has
// copied after its stack was scanned.
//
//   mutator              collector
//   store the pointer    enable the barrier
//   CompilerFence        HeavyFence
//   barrier enabled?     scan
//
// At least one side sees the other's write, so the protocol also works on threads that a world stop
// does not suspend. A thread may be delayed between its store and its shading, because the pointer
// that it copied from still holds the address. Shading runs inside the runtime, where it cannot be
// preempted.

#ifndef WEFT_GC_INTERNAL_WRITE_BARRIER_H_
#define WEFT_GC_INTERNAL_WRITE_BARRIER_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"

namespace weft::internal::heap {

// The globals that TaggedPointer reads on its fast paths, in one cache line.
struct alignas(kCacheLineSize) WriteBarrier {
  // The bits of `flags`. While any is set, pointers take their slow paths.

  // During marking, these bits hold the Color that is white. Otherwise they are 0.
  static constexpr std::uint32_t kWhiteMask = 3;
  // CompilerFence is not sufficient in this process.
  static constexpr std::uint32_t kNeedsFullFence = 4;
  // Settings::verify is on, so pointers store a location tag.
  static constexpr std::uint32_t kVerify = 8;

  // Written once. No address is in the heap before then.
  Atomic<std::uintptr_t> heap_base{std::uintptr_t{1} << 63};
  // Any thread may change it, with a read-modify-write.
  Atomic<std::uint32_t> flags{0};
};
extern constinit WriteBarrier write_barrier;

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_WRITE_BARRIER_H_
