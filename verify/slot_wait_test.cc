// Three moves use one slot of a channel. The calls follow sync/internal/slot_sequence.h.
#include <array>
#include <atomic>
#include <cstdint>

#include "weft/base/note.h"
#include "weft/sync/internal/slot_wait_table.h"
#include "weft/verify/assertions.h"

namespace weft::verify {
namespace {

class SlotModel {
 public:
  static constexpr std::uint32_t kMoveCount = 3;

  void RunInSequence(std::uint32_t index) {
    internal::SlotWaiter& waiter = waiters_[index];
    waiter = {&sequence_, index};
    if (!waiter.IsReady() && table_.AddUnlessReady(waiter, [] {})) {
      notes_[index].Sleep();
      return;
    }
    Move(index);
    if (!table_.MayHaveWaiters()) return;
    while (const internal::SlotWaiter* ready = table_.TakeReady(&sequence_)) {
      Move(ready->expected);
      notes_[ready->expected].Wake();
    }
  }

  std::uint32_t moved_count() const { return moved_count_; }

 private:
  void Move(std::uint32_t index) {
    Require(moved_count_++ == index, "a move ran twice or out of order");
    sequence_.store(index + 1, std::memory_order_release);
  }

  internal::SlotWaitTable<1> table_;
  internal::SlotSequence sequence_{0};
  std::array<internal::SlotWaiter, kMoveCount> waiters_{};
  std::array<Note, kMoveCount> notes_;
  std::uint32_t moved_count_ = 0;
};

ExploreResult ExploreMoves(Fault fault = {}) {
  SlotModel model;
  const auto mover = [&](std::uint32_t index) {
    return [&model, index] { model.RunInSequence(index); };
  };
  return Explore(model, {fault}, {mover(0), mover(1), mover(2)},
                 [&] { Require(model.moved_count() == SlotModel::kMoveCount, "a move was lost"); });
}

TEST(SlotWaitTable, RunsEachMoveInOrder) { EXPECT_TRUE(Passes(ExploreMoves())); }

TEST(SlotWaitTable, FailsWithoutHeavyFenceOrWaiterCountLoad) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreMoves(DropFence("::AddUnlessReady"))));
  EXPECT_TRUE(FailsWith(kDeadlock,
                        ExploreMoves(OverrideLoad("::MayHaveWaiters", std::memory_order_relaxed))));
}

}  // namespace
}  // namespace weft::verify
