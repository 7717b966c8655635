// Measuring the memory that stacks use.

#ifndef WEFT_SCHEDULER_STACK_USAGE_H_
#define WEFT_SCHEDULER_STACK_USAGE_H_

#include <cstddef>
#include <cstdint>

namespace weft {

struct StackUsage {
  std::size_t stacks = 0;          // Of goroutines and their segments, and in processors' caches.
  std::size_t reserved_bytes = 0;  // Address space, including guards and free stacks.
  std::size_t resident_bytes = 0;  // Stack pages in memory, excluding page tables.
  std::size_t packed_stacks = 0;   // The number of `stacks` that currently have no page.
  std::size_t packed_bytes = 0;    // The memory that holds the frames of packed stacks.
};

// Returns the usage of all goroutines. It queries the kernel about every stack, so it is for
// reports and not for hot paths. Any thread may call it, with or without a runtime. It does not
// allocate.
StackUsage ReadStackUsage();

// Measures how deep a goroutine's stack grows, to help choose its limit.
//
//   const weft::StackMeter meter;
//   Serve(request);
//   LOG(INFO) << meter.high_water_mark() << " bytes of stack";
//
// A reused stack has resident pages, so the constructor releases those below the caller, with one
// system call. That also restarts any earlier meter on the goroutine.
class StackMeter {
 public:
  // It is a fatal error to create one on a plain thread or on a WithStack segment.
  StackMeter();

  // Returns the most of its own stack that the goroutine has used since then, from the top and
  // rounded up to a page. Shrinking and packing do not lower it. Only that goroutine may call it.
  std::size_t high_water_mark() const;

 private:
  std::uint64_t goroutine_id_;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_STACK_USAGE_H_
