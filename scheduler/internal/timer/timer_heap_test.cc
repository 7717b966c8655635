#include "weft/scheduler/internal/timer/timer_heap.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/random.h"

namespace weft::internal {
namespace {

struct RecordingTimer : TimerEntry {
  RecordingTimer(std::vector<Nanos>& log, Nanos period)
      : TimerEntry(&Record), log(log), period(period) {}

  static Nanos Record(TimerEntry& entry, Nanos expiry_time, Nanos now, WakeList& /*woken*/) {
    auto& self = static_cast<RecordingTimer&>(entry);
    EXPECT_LE(expiry_time, now);
    self.log.push_back(expiry_time);
    return DeadlineAfter(now, self.period);
  }

  std::vector<Nanos>& log;
  Nanos period;
};

void FireAll(TimerHeap& heap, Nanos now) {
  for (WakeList woken; heap.earliest() <= now;) heap.FireExpired(nullptr, now, woken);
}

TEST(TimerHeap, FiresRemainingTimersInOrderAfterMove) {
  std::vector<Nanos> fired;
  std::vector<Nanos> expected;
  std::deque<RecordingTimer> timers;
  TimerHeap heap;
  TimerHeap destination;
  Random random(1);
  for (int i = 0; i < 5000; ++i) {
    const Nanos expiry_time = random.Uniform(1000);
    (i % 5 == 0 ? destination : heap).Add(nullptr, timers.emplace_back(fired, kNever), expiry_time);
    if (i % 3 != 0) expected.push_back(expiry_time);
  }
  heap.MoveAllTo(nullptr, &destination);
  for (int i = 0; i < 5000; i += 3) EXPECT_TRUE(TimerHeap::Remove(nullptr, timers[i]));
  for (Nanos now = 0; now <= 1000; now += 100) FireAll(destination, now);
  std::ranges::sort(expected);
  EXPECT_EQ(fired, expected);
  EXPECT_FALSE(TimerHeap::Remove(nullptr, timers[1]));
  EXPECT_EQ(destination.earliest(), kNever);
}

TEST(TimerHeap, RepeatsUntilRemoved) {
  std::vector<Nanos> fired;
  RecordingTimer ticker(fired, 10);
  TimerHeap heap;
  EXPECT_TRUE(heap.Add(nullptr, ticker, 5));
  for (const Nanos now : {4, 5, 14, 15}) FireAll(heap, now);
  EXPECT_TRUE(TimerHeap::Remove(nullptr, ticker));
  EXPECT_FALSE(heap.Add(nullptr, ticker, 30))
      << "the earlier deadline of 25 already causes a wake-up";
  heap.MoveAllTo(nullptr, nullptr);
  FireAll(heap, 100);
  EXPECT_EQ(fired, (std::vector<Nanos>{5, 15}));
}

}  // namespace
}  // namespace weft::internal
