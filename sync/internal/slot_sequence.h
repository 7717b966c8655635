// Orders the moves into and out of one slot of a channel, which run outside the channel's lock.
//
// A move starts when the slot's sequence number reaches the expected value, and ends by increasing
// it. The previous move has nearly always ended already. If it was preempted, the caller parks and
// delegates its move to the goroutine or thread that it waits for. That one runs every delegated
// move in order, so a preemption leaves no convoy behind.

#ifndef WEFT_SYNC_INTERNAL_SLOT_SEQUENCE_H_
#define WEFT_SYNC_INTERNAL_SLOT_SEQUENCE_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/internal/slot_wait_table.h"

namespace weft::internal {

// The size is prime, so that slots of any stride spread over all the buckets.
extern constinit SlotWaitTable<61> slot_wait_table;

// Returns true once another goroutine or thread has run `move`, or false if `sequence` has reached
// `expected` and the caller must run it.
[[gnu::cold]] bool WaitOrDelegate(const SlotSequence& sequence, std::uint32_t expected,
                                  CallKind call_kind, absl::FunctionRef<void()> move);

// Runs the delegated moves that are ready. It does not dereference `sequence`.
[[gnu::cold]] void RunDelegatedMoves(const SlotSequence* sequence);

// Runs `move` once `sequence` is `expected`. If `move` increases `sequence`, it must do so with a
// release store. Call it outside the runtime.
template <class F>
WEFT_ALWAYS_INLINE void RunInSequence(const SlotSequence& sequence, std::uint32_t expected,
                                      CallKind call_kind, F move) {
  // The copy keeps the captures of `move` in registers on the fast path.
  if (sequence.load(std::memory_order_acquire) != expected &&
      WaitOrDelegate(sequence, expected, call_kind, auto(move))) [[unlikely]] {
    return;
  }
  move();
  if (slot_wait_table.MayHaveWaiters()) [[unlikely]] {
    RunDelegatedMoves(&sequence);
  }
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_SLOT_SEQUENCE_H_
