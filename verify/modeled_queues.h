// The shared state of the checks of the run queues: an owner, two thieves and the global queue.
#ifndef WEFT_VERIFY_MODELED_QUEUES_H_
#define WEFT_VERIFY_MODELED_QUEUES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/verify/explorer.h"

namespace weft::verify {

using internal::Goroutine;
using internal::kDefaultLevel;
using internal::LocalQueue;

inline constexpr const char* kLostOrDuplicated = "a goroutine was lost or taken twice";

enum class BiasState : std::uint8_t { kNone, kOneBelowThreshold, kBiased };

struct Processor {
  explicit Processor(internal::GlobalQueue& shared) : queue(bias, shared) {}

  internal::BiasOwner bias;
  LocalQueue queue;
};

// The owner starts with `queued_count` goroutines; two fill its ring. A test adds the others.
struct Queues {
  explicit Queues(BiasState bias, int queued_count = 2) {
    for (int i = 0; i < queued_count; ++i) owner.queue.PushBack(goroutines[i]);
    if (bias == BiasState::kNone) return;
    // The first acquisition only records the lock's last owner.
    const int acquisition_count = internal::BiasedLockBase::kInitialBiasThreshold +
                                  (bias == BiasState::kBiased ? 1 : 0) - queued_count;
    for (int i = 0; i < acquisition_count; ++i) owner.queue.EndSlice();
  }

  void RecordRun(const Goroutine* goroutine) {
    if (goroutine != nullptr) ++run_counts[goroutine - goroutines.data()];
  }
  void Steal(Processor& thief) { RecordRun(thief.queue.StealFrom(owner.queue, kDefaultLevel)); }

  void RequireEachRanOnce(int count) {
    for (std::size_t i = 0; i <= goroutines.size(); ++i) {
      for (Processor* processor : {&owner, &first_thief, &second_thief}) {
        processor->queue.PrepareToRun(kDefaultLevel, /*now=*/0);
        RecordRun(processor->queue.PopFront());
      }
      RecordRun(shared.Pop());
    }
    for (int i = 0; i < std::ssize(run_counts); ++i) {
      Require(run_counts[i] == (i < count ? 1 : 0), kLostOrDuplicated);
    }
  }

  std::array<Goroutine, 4> goroutines;
  std::array<int, 4> run_counts{};
  internal::GlobalQueue shared;
  Processor owner{shared};
  Processor first_thief{shared};
  Processor second_thief{shared};
};

}  // namespace weft::verify

#endif  // WEFT_VERIFY_MODELED_QUEUES_H_
