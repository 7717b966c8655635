#include "weft/scheduler/policy/priority.h"

#include <array>

#include "gtest/gtest.h"

namespace weft {
namespace {

TEST(AgingPriorityQueue, OrdersByHintThenByArrival) {
  std::array<Task, 5> tasks = {{{.hint = 0}, {.hint = 2}, {.hint = -1}, {.hint = 2}, {.hint = 0}}};
  AgingPriorityQueue queue;
  for (Task& task : tasks) queue.Push(&task);
  for (const int index : {1, 3, 0, 4, 2}) EXPECT_EQ(queue.Pop(), &tasks[index]);
}

TEST(AgingPriorityQueue, PopsLowPriorityTaskOnceItHasAged) {
  Task low;
  Task high = {.hint = 3};
  AgingPriorityQueue queue;
  queue.Push(&low);
  int overtake_count = 0;
  for (queue.Push(&high); queue.Pop() != &low; queue.Push(&high)) ++overtake_count;
  EXPECT_NEAR(overtake_count, 3 * AgingPriorityQueue::kPushesPerPriorityLevel, 1);
}

}  // namespace
}  // namespace weft
