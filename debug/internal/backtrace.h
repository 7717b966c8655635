// Captures call stacks without calling malloc.

#ifndef WEFT_DEBUG_INTERNAL_BACKTRACE_H_
#define WEFT_DEBUG_INTERNAL_BACKTRACE_H_

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/scheduler/extension/current.h"

namespace weft::internal {

// A stack's return addresses, innermost first. For a deep stack it holds the innermost
// kInnerFrameCount and the outermost kOuterFrameCount.
class Backtrace {
 public:
  static constexpr std::size_t kInnerFrameCount = 40;
  static constexpr std::size_t kOuterFrameCount = 20;

  // Captures the calling thread's stack, starting at the frame that contains `return_address`.
  static Backtrace CaptureCaller(const void* return_address);

  // These two require that `goroutine` is suspended: off its thread, or on one stopped at `point`.
  static Backtrace CaptureParked(const Goroutine& goroutine);
  static Backtrace CaptureStopped(const Goroutine& goroutine, const StopPoint& point);

  // For profilers, these two walk fewer frames of a deep stack. `self` is the calling goroutine, or
  // null on a plain thread, where SampleCaller finds no frames. They are async-signal-safe.
  static Backtrace SampleCaller(const Goroutine* self);
  static Backtrace SampleInterrupted(const Goroutine* self, const ucontext_t& context);

  std::span<const std::uintptr_t> frames() const { return std::span(frames_).first(frame_count_); }

  // Returns the number of frames omitted after the first kInnerFrameCount.
  std::size_t elided_count() const { return elided_count_; }

  // Returns whether the stack was too deep to walk, so that frames() lacks the outermost frames.
  bool is_truncated() const { return elided_count_ == max_elided_count_; }

 private:
  // An overflowed stack may have millions of frames.
  static constexpr std::size_t kMaxElidedCount = 100'000;
  // Unwinding takes up to a microsecond a frame, and a sample may take 1% of its period.
  static constexpr std::size_t kMaxSampleElidedCount = 68;

  // Returns whether the walk should continue.
  bool AddFrame(std::uintptr_t return_address);
  void FollowFramePointers(const Goroutine& goroutine, const void* frame);
  // Walks the calling thread's stack with the unwind tables, skipping frames until `first_address`.
  // Returns null, or a frame from which the caller should follow frame pointers.
  const void* UnwindFrom(std::uintptr_t first_address);
  // `goroutine` is null if a plain thread or a scheduling loop was interrupted.
  void WalkInterrupted(const Goroutine* goroutine, const ucontext_t& context, bool may_unwind);
  // Puts the outer frames, which AddFrame stores in a ring, in order, and drops the entry frames.
  void FinalizeFrames();

  std::array<std::uintptr_t, kInnerFrameCount + kOuterFrameCount> frames_{};
  std::size_t frame_count_ = 0;
  std::size_t elided_count_ = 0;
  std::size_t max_elided_count_ = kMaxElidedCount;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_BACKTRACE_H_
