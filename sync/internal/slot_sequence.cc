#include "weft/sync/internal/slot_sequence.h"

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/slot_wait_table.h"

namespace weft::internal {

constinit decltype(slot_wait_table) slot_wait_table;

namespace {

// A move on another CPU ends within this many pauses. One that takes longer was probably preempted.
constexpr int kMoveSpinRounds = 128;

// It is on the waiter's stack.
struct DelegatedMove : SlotWaiter {
  absl::FunctionRef<void()> run;
  Sleeper* sleeper = nullptr;
};

// Returns false without waiting if `move` is ready.
bool ParkUntilMoved(DelegatedMove& move) {
  // The operation has taken effect, so the caller must not yield and be abandoned here.
  RuntimeScope scope(CallKind::kKeepsThread);
  const bool must_wait = slot_wait_table.AddUnlessReady(move, [&] {
    move.sleeper = &BeginWait(scope.thread(), WaitReason::kChanTransfer, WaitRecords::kOnStack);
    // The channel may outlive the runtime, and its later moves would wait for this one forever.
    if (!move.sleeper->is_thread) DelayShutdown();
  });
  if (must_wait) Park(scope);
  return must_wait;
}

const DelegatedMove* TakeReadyMove(const SlotSequence* sequence) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  return static_cast<DelegatedMove*>(slot_wait_table.TakeReady(sequence));
}

}  // namespace

bool WaitOrDelegate(const SlotSequence& sequence, std::uint32_t expected, CallKind call_kind,
                    absl::FunctionRef<void()> move) {
  DelegatedMove delegated{{&sequence, expected}, move};
  for (int round = 0; round < kMoveSpinRounds; ++round) {
    CpuRelax();
    if (delegated.IsReady()) return false;
  }
  // A goroutine that is counted as holding a lock keeps its thread, as TrySend guarantees.
  const int lock_count = call_kind == CallKind::kKeepsThread ? 1 : 0;
  CurrentThread().lock_count += lock_count;
  const bool was_delegated = ParkUntilMoved(delegated);
  CurrentThread().lock_count -= lock_count;
  return was_delegated;
}

void RunDelegatedMoves(const SlotSequence* sequence) {
  while (const DelegatedMove* move = TakeReadyMove(sequence)) {
    Sleeper& sleeper = *move->sleeper;
    move->run();
    const bool delays_shutdown = !sleeper.is_thread;
    const RuntimeScope scope(CallKind::kKeepsThread);
    Wake(scope.thread(), sleeper);
    if (delays_shutdown) AllowShutdown();
  }
}

}  // namespace weft::internal
