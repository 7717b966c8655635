// The state that the explorer and the memory model share.
#ifndef WEFT_VERIFY_MODEL_STATE_H_
#define WEFT_VERIFY_MODEL_STATE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "weft/base/clock.h"
#include "weft/verify/explorer.h"
#include "weft/verify/memory_model.h"

namespace weft::verify {

inline constexpr int kMaxThreads = 4;
inline constexpr std::uint32_t kStoreBufferSize = 8;

// A thread's next operation, and the condition for which it must wait.
struct Step {
  enum class Precondition : std::uint8_t {
    kNone,
    kBufferSpace,
    kEmptyBuffer,
    kMemoryChange,
    kFutexWake,
    kThreadEnded
  };

  Precondition precondition = Precondition::kNone;
  int buffer_thread = 0;
  Nanos deadline = kNever;
  const char* verb = "starts";
  SourceLocation location;
};

struct BufferedStore {
  Cell cell;
  std::uint64_t value;
};

struct Cpu {
  std::uint32_t snapshot_index = 0;  // Identifies the contents of the thread's stack.
  std::uint16_t buffered_count = 0;
  // Nonzero if no other thread has changed memory since the last Spin.
  std::uint16_t memory_unchanged = 0;
  const void* futex = nullptr;  // The futex on which the thread waits, or null.
  Nanos now = 0;
  std::array<BufferedStore, kStoreBufferSize> buffer{};
};

// Together with the shared object, this is one complete state of an exploration.
struct MachineState {
  std::array<Cpu, kMaxThreads> cpus{};
  // For each atomic outside the shared object, the XOR of its modeled value and the variable, which
  // is never modified.
  std::array<std::uint64_t, 2> global_deltas{};
};
static_assert(std::has_unique_object_representations_v<MachineState>,
              "states are compared as bytes");

// The exploration in progress.
struct Model {
  enum class Readiness : std::uint8_t { kBlocked, kReady, kMayWakeSpuriously };

  Readiness GetReadiness(int thread, const Step& step) const;
  // Writes the oldest store in the buffer of `thread` to memory.
  void FlushOldestStore(int thread);

  std::span<std::byte> shared;
  ExploreOptions options;
  int thread_count = 0;
  std::vector<const void*> global_addresses;
  bool fault_injected = false;

  MachineState machine;
  int running_thread = -1;
};

inline constinit Model* current_model = nullptr;

// Suspends the calling modeled thread until the explorer selects it to take `step`.
void WaitToRun(const Step& step);

}  // namespace weft::verify

#endif  // WEFT_VERIFY_MODEL_STATE_H_
