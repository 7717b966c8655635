#include "weft/scheduler/internal/timer/timer_heap.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>

#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/random.h"
#include "weft/scheduler/internal/task/timer_entry.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

constexpr std::size_t kArity = 4;

}  // namespace

bool TimerHeap::Add(BiasOwner* bias, TimerEntry& timer, Nanos expiry_time) {
  const BiasedLockHolder holder(lock_, bias);
  return Insert(timer, expiry_time);
}

bool TimerHeap::Remove(BiasOwner* bias, TimerEntry& timer) {
  // The acquire load pairs with Erase, which runs after the callback.
  while (TimerHeap* heap = timer.heap.load(std::memory_order_acquire)) {
    const BiasedLockHolder holder(heap->lock_, bias);
    if (timer.heap.load(std::memory_order_relaxed) != heap) continue;
    heap->Erase(timer.heap_index);
    return true;
  }
  return false;
}

void TimerHeap::FireExpired(BiasOwner* bias, Nanos now, WakeList& woken) {
  const BiasedLockHolder holder(lock_, bias);
  for (int fired_count = 0; fired_count < kMaxTimersPerLock && !nodes_.empty(); ++fired_count) {
    if (nodes_[0].expiry_time > now) break;
    FireAt(0, now, woken);
  }
  UpdateEarliest();
  nodes_.Trim();
}

void TimerHeap::FireOne(BiasOwner* bias, Nanos now, Random& random, WakeList& woken) {
  const BiasedLockHolder holder(lock_, bias);
  if (!nodes_.empty() && nodes_[0].expiry_time <= now) {
    // The ties form a subtree at the root, so the path up from any node reaches one of them.
    std::size_t index = random.Uniform(nodes_.size());
    while (nodes_[index].expiry_time != nodes_[0].expiry_time) index = (index - 1) / kArity;
    FireAt(index, now, woken);
  }
  UpdateEarliest();
}

void TimerHeap::MoveAllTo(BiasOwner* bias, TimerHeap* destination) {
  const BiasedLockHolder holder(lock_, bias);
  if (destination == nullptr) {
    while (!nodes_.empty()) Erase(nodes_.size() - 1);
  } else {
    const BiasedGuard guard = destination->lock_.LockNested(bias);
    for (const Node& node : nodes_) destination->Insert(*node.timer, node.expiry_time);
    guard.Unlock();
    nodes_.truncate(0);
    size_.store(0, std::memory_order_relaxed);
  }
  UpdateEarliest();
  nodes_.Trim();
}

bool TimerHeap::Insert(TimerEntry& timer, Nanos expiry_time) {
  timer.heap.store(this, std::memory_order_release);  // Pairs with Remove.
  nodes_.push_back({});
  size_.store(nodes_.size(), std::memory_order_relaxed);
  Sift(nodes_.size() - 1, {expiry_time, &timer});
  if (expiry_time >= earliest()) return false;
  earliest_.store(expiry_time, std::memory_order_relaxed);
  return true;
}

void TimerHeap::FireAt(std::size_t index, Nanos now, WakeList& woken) {
  const auto [expiry_time, timer] = nodes_[index];
  if (const Nanos next = timer->callback(*timer, expiry_time, now, woken); next != kNever) {
    Sift(index, {next, timer});
  } else {
    Erase(index);
  }
}

void TimerHeap::Erase(std::size_t index) {
  TimerEntry& timer = *nodes_[index].timer;
  const Node last = nodes_.back();
  nodes_.pop_back();
  size_.store(nodes_.size(), std::memory_order_relaxed);
  if (index < nodes_.size()) Sift(index, last);
  timer.heap.store(nullptr, std::memory_order_release);  // Its owner may now destroy it.
}

// Fills the hole at `index` with `node`, sifting up or down as needed.
void TimerHeap::Sift(std::size_t index, Node node) {
  const auto fill_hole = [this, &index](Node replacement, std::size_t next_hole) {
    nodes_[index] = replacement;
    replacement.timer->heap_index = index;
    index = next_hole;
  };
  while (index > 0) {
    const std::size_t parent = (index - 1) / kArity;
    if (nodes_[parent].expiry_time <= node.expiry_time) break;
    fill_hole(nodes_[parent], parent);
  }
  for (std::size_t first = 0; (first = (index * kArity) + 1) < nodes_.size();) {
    const std::span children(&nodes_[first], std::min(kArity, nodes_.size() - first));
    const Node& earliest_child = *std::ranges::min_element(children, {}, &Node::expiry_time);
    if (earliest_child.expiry_time >= node.expiry_time) break;
    fill_hole(earliest_child, &earliest_child - nodes_.begin());
  }
  fill_hole(node, index);
}

void TimerHeap::UpdateEarliest() {
  earliest_.store(nodes_.empty() ? kNever : nodes_[0].expiry_time, std::memory_order_relaxed);
}

}  // namespace weft::internal
