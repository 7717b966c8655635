// Checks that the selected queue policy meets the scheduler's requirements.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/random.h"
#include "weft/selected_queue_policy.h"

namespace weft {
namespace {

template <class Q, std::size_t kMaxSize>
struct QueueUnderTest {
  using Queue = Q;
  static constexpr std::size_t kCapacity = kMaxSize;
};

template <class S>
class QueuePolicyConformance : public testing::Test {
 protected:
  void SetUp() override {
    if (S::kCapacity == 0) GTEST_SKIP() << "this policy has no local queue";
    for (Task& task : tasks_) unqueued_.push_back(&task);
  }

  std::size_t size() const { return tasks_.size() - unqueued_.size(); }

  // The scheduler uses a task's `link` while it is not queued, so the fields start with garbage.
  void Push(std::int32_t hint) {
    Task* task = unqueued_.back();
    unqueued_.pop_back();
    *task = {.link = task, .scratch = static_cast<std::int32_t>(random_.Next()), .hint = hint};
    hints_[task - tasks_.data()] = hint;
    queued_[task - tasks_.data()] = true;
    queue_->Push(task);
  }

  void Pop() {
    Task* task = queue_->Pop();
    ASSERT_TRUE(task >= tasks_.data() && task < tasks_.data() + tasks_.size())
        << "Pop returned a pointer that was never pushed";
    const std::size_t index = task - tasks_.data();
    ASSERT_TRUE(queued_[index]) << "Pop returned a task twice";
    EXPECT_EQ(task->hint, hints_[index]) << "the queue modified the hint";
    queued_[index] = false;
    unqueued_.push_back(task);
  }

  const std::unique_ptr<typename S::Queue> queue_ = std::make_unique<typename S::Queue>();
  std::vector<Task> tasks_ = std::vector<Task>(S::kCapacity);
  std::vector<std::int32_t> hints_ = std::vector<std::int32_t>(S::kCapacity);
  std::vector<bool> queued_ = std::vector<bool>(S::kCapacity);
  std::vector<Task*> unqueued_;
  internal::Random random_{1};
};

using Queues =
    testing::Types<QueueUnderTest<SelectedQueuePolicy::Local, SelectedQueuePolicy::kLocalCapacity>,
                   QueueUnderTest<SelectedQueuePolicy::Shared, 20'000>>;
TYPED_TEST_SUITE(QueuePolicyConformance, Queues);

TYPED_TEST(QueuePolicyConformance, FillsAndDrainsWithAnyHints) {
  for (int round = 0; round < 3; ++round) {
    while (!this->unqueued_.empty()) this->Push(static_cast<std::int32_t>(this->random_.Next()));
    while (this->size() != 0) ASSERT_NO_FATAL_FAILURE(this->Pop());
  }
}

TYPED_TEST(QueuePolicyConformance, ReturnsEachTaskOnceInAnyMixOfCalls) {
  for (int step = 0; step < 100'000; ++step) {
    if (this->size() == 0 || (!this->unqueued_.empty() && this->random_.Uniform(2) == 0)) {
      this->Push(static_cast<std::int32_t>(this->random_.Uniform(7)) - 3);
    } else {
      ASSERT_NO_FATAL_FAILURE(this->Pop());
    }
  }
}

// Programs require that every runnable goroutine eventually runs.
TYPED_TEST(QueuePolicyConformance, DoesNotStarveTaskBehindEqualHints) {
  if (TypeParam::kCapacity < 2) GTEST_SKIP() << "the queue holds only one task";
  const std::size_t first_index = this->tasks_.size() - 1;
  this->Push(0);
  for (int step = 0; step < 1'000'000 && this->queued_[first_index]; ++step) {
    this->Push(0);
    ASSERT_NO_FATAL_FAILURE(this->Pop());
  }
  EXPECT_FALSE(this->queued_[first_index]);
}

TEST(SelectedPolicy, HasAName) {
  EXPECT_FALSE(std::string_view(SelectedQueuePolicy::kName).empty());
}

}  // namespace
}  // namespace weft
