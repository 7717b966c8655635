// The memory model: total store order, as on x86-64, with futexes and one clock for each thread.
//
// A store enters its thread's buffer, and reaches memory, in order, at any later step. A load reads
// the thread's own buffer first. Read-modify-writes, fences and system calls wait until the buffer
// is empty. Outside an exploration, each operation takes effect immediately.
#ifndef WEFT_VERIFY_MEMORY_MODEL_H_
#define WEFT_VERIFY_MEMORY_MODEL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <source_location>

#include "weft/base/clock.h"

namespace weft::verify {

using SourceLocation = std::source_location;

struct Cell {
  const void* address;
  std::size_t size;
};

std::uint64_t Load(Cell cell, std::memory_order order, SourceLocation location);
void Store(Cell cell, std::uint64_t value, SourceLocation location);
// A read-modify-write. No other thread runs between these two calls.
std::uint64_t BeginUpdate(Cell cell, SourceLocation location);
void FinishUpdate(Cell cell, std::uint64_t value);

void Fence(SourceLocation location);
// Fences the threads one at a time, as membarrier(2) does.
void FenceAllThreads(SourceLocation location);

void WaitOnFutex(Cell cell, std::uint32_t expected, Nanos deadline, SourceLocation location);
void WakeFutex(Cell cell, SourceLocation location);

// One iteration of a spin loop. After the first, it waits until another thread has changed memory,
// so a loop that no thread ends is a deadlock.
void Spin(SourceLocation location);
void EndSpin();

// Advances the caller's clock by kClockStep.
void AdvanceClock();
inline constexpr Nanos kClockStep = 100 * kMicrosecond;

}  // namespace weft::verify

#endif  // WEFT_VERIFY_MEMORY_MODEL_H_
