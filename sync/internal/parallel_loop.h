// Divides a range of iterations among processors.
//
// The range is halved recursively, down to the *grain*. That starts at one iteration, so iterations
// that are slow or that wait can all run concurrently. It grows while iterations prove to be fast.

#ifndef WEFT_SYNC_INTERNAL_PARALLEL_LOOP_H_
#define WEFT_SYNC_INTERNAL_PARALLEL_LOOP_H_

#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/first_failure.h"
#include "weft/sync/internal/fork_join.h"

namespace weft::internal {

// The state that the parts of one loop share, apart from its body.
class LoopControl {
 public:
  // `context` may be null. `iteration_count` is not 0.
  LoopControl(const Context* context, std::uint64_t iteration_count);

  FirstFailure& failure() { return failure_; }

  // Returns true once a body has failed or the context has ended.
  bool ShouldStop() { return failure_.has_failed() || (context_ != nullptr && CheckContext()); }

  // Returns the grain that follows from `count` iterations having taken `elapsed`.
  std::uint64_t ComputeGrain(std::uint64_t count, Nanos elapsed) const;

  // Returns the grain with which a goroutine begins.
  std::uint64_t initial_grain() const { return initial_grain_; }

 private:
  bool CheckContext();

  const Context* const context_;
  const std::uint64_t initial_grain_;
  const std::uint64_t max_grain_;
  FirstFailure failure_;
};

// `run_part(begin, end, result)` stores the result of consecutive iterations in a std::optional<T>,
// and returns absl::Status or nothing. `combine(left, right)` joins adjacent results. `result` is
// left empty only if the loop has failed.
template <class T, class RunPart, class Combine>
class ParallelLoop {
 public:
  ParallelLoop(LoopControl& control, RunPart& run_part, Combine& combine)
      : control_(control), run_part_(run_part), combine_(combine) {}

  // `grain` is what the calling goroutine has learned about the loop.
  void Run(std::uint64_t begin, std::uint64_t end, std::uint64_t& grain,
           std::optional<T>& result) const {
    if (control_.ShouldStop()) return;
    if (end - begin <= grain) {
      const Nanos start_time = RuntimeNow();
      control_.failure().Run([&] { return run_part_(begin, end, result); });
      grain = control_.ComputeGrain(end - begin, RuntimeNow() - start_time);
      return;
    }
    const std::uint64_t middle = std::midpoint(begin, end);
    std::optional<T> right;
    ForkJoin([&] { Run(begin, middle, grain, result); },
             [&](bool is_forked) {
               if (!is_forked) return Run(middle, end, grain, right);
               std::uint64_t own_grain = control_.initial_grain();
               Run(middle, end, own_grain, right);
             });
    if (!result || !right) return result.reset();
    control_.failure().Run(
        [&] { result.emplace(T(combine_(std::move(*result), std::move(*right)))); });
  }

 private:
  LoopControl& control_;
  RunPart& run_part_;
  Combine& combine_;
};

// Runs iterations [0, count), where `count` is not 0. Rethrows the first exception, or returns the
// first error.
template <class T, class RunPart, class Combine>
absl::Status RunParallelLoop(const Context* context, std::uint64_t count, std::optional<T>& result,
                             RunPart run_part, Combine& combine) {
  LoopControl control(context, count);
  const auto run = [&] {
    std::uint64_t grain = control.initial_grain();
    ParallelLoop<T, RunPart, Combine>(control, run_part, combine).Run(0, count, grain, result);
  };
  IsPlainThread(CurrentThread()) ? RunInGoroutine(run) : run();
  return control.failure().GetOutcome();
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_PARALLEL_LOOP_H_
