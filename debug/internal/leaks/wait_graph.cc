#include "weft/debug/internal/leaks/wait_graph.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "weft/base/page_vector.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/chan_core.h"
#include "weft/sync/internal/select_operation.h"

namespace weft::internal {
namespace {

// A program may keep a tag in the upper bits of a pointer.
constexpr std::uintptr_t kAddressMask = (std::uintptr_t{1} << 48) - 1;

// malloc's pointers to the next block may point to the last word of this one.
constexpr std::size_t kChannelTargetSize = sizeof(ChanCore) - sizeof(void*);

std::uintptr_t Invert(const void* address) { return ~reinterpret_cast<std::uintptr_t>(address); }

WaitReason LoadWaitReason(const Goroutine& goroutine) {
  return goroutine.wait_reason.load(std::memory_order_relaxed);
}

std::span<const CaseRecord> GetSelectCases(const Goroutine& goroutine) {
  return {static_cast<const CaseRecord*>(goroutine.waiter.slot), goroutine.waiter.index};
}

bool WaitsOnlyForChannels(const Goroutine& goroutine) {
  if (!goroutine.IsAlive() || goroutine.status() != Status::kWaiting ||
      !goroutine.context.suspended() || goroutine.moving_closure ||
      goroutine.outcome.load(std::memory_order_relaxed) != kPending) {
    return false;
  }
  switch (LoadWaitReason(goroutine)) {
    case WaitReason::kChanReceive:
    case WaitReason::kChanSend:
    case WaitReason::kChanReceiveNil:
    case WaitReason::kChanSendNil:
      return !goroutine.waiter.contested;
    case WaitReason::kSelect:
      return std::ranges::all_of(GetSelectCases(goroutine), [](const CaseRecord& record) {
        return record.is_chan_case() || record.kind == CaseRecord::Kind::kNever;
      });
    default:
      return false;
  }
}

// A copy of the bytes at an address that may not be a channel's.
class ChannelCopy {
 public:
  bool Read(const ProcessMemory& memory, std::uintptr_t address) {
    return memory.Read(address, bytes_);
  }

  ChanCore* operator->() { return reinterpret_cast<ChanCore*>(bytes_.data()); }

 private:
  alignas(ChanCore) std::array<std::byte, sizeof(ChanCore)> bytes_;
};

}  // namespace

void WaitGraph::AddIfCandidate(Goroutine& goroutine, const StopPoint& point) {
  if (!WaitsOnlyForChannels(goroutine)) return;
  const auto index = static_cast<std::uint32_t>(candidates_.size());
  candidates_.push_back({});
  candidates_.back().goroutine = &goroutine;
  candidates_.back().first_word_index = stack_words_.size();
  candidate_records_[Invert(&goroutine)] = true;

  ForEachLiveRange(goroutine, point, [&](const LiveRange& range) {
    targets_.push_back({Invert(range.address), range.bytes.size(), index, /*is_channel=*/false});
    memory_.Exclude(range.bytes.data(), range.bytes.size());  // It may be a packed copy.
  });
  ForEachWordOfParked(
      goroutine, [&](const void* word) { AddStackWord(reinterpret_cast<std::uintptr_t>(word)); });

  const WaitReason reason = LoadWaitReason(goroutine);
  if (reason == WaitReason::kChanSend) AddStackWord(goroutine.waiter.value);
  if (reason == WaitReason::kChanSend || reason == WaitReason::kChanReceive) {
    AddWaiter(goroutine.waiter);
  } else if (reason == WaitReason::kSelect) {
    for (const CaseRecord& record : GetSelectCases(goroutine)) {
      if (record.is_chan_case()) AddWaiter(record.waiter);
    }
  }
}

void WaitGraph::AddWaiter(const Waiter& waiter) {
  waiters_[Invert(&waiter)].candidate_index = candidates_.size() - 1;
  ++candidates_.back().waiter_count;
}

void WaitGraph::AddStackWord(std::uintptr_t word) {
  if (word == 0) return;
  stack_words_.push_back(~word);
  ++candidates_.back().word_count;
}

std::span<const std::uintptr_t> WaitGraph::GetInvertedWords(const Candidate& candidate) const {
  return {stack_words_.begin() + candidate.first_word_index, candidate.word_count};
}

bool WaitGraph::IsCandidate(const Goroutine& goroutine) const {
  return candidate_records_.Find(Invert(&goroutine)) != nullptr;
}

void WaitGraph::FindChannels() {
  for (const Candidate& candidate : candidates_) {
    if (LoadWaitReason(*candidate.goroutine) == WaitReason::kSelect) {
      for (const CaseRecord& record : GetSelectCases(*candidate.goroutine)) {
        if (record.is_chan_case()) AddChannel(reinterpret_cast<std::uintptr_t>(record.chan));
      }
    } else if (candidate.waiter_count != 0) {
      FindChannelOfFirstWaiter(candidate);
    }
  }
  for (const Target& target : targets_) {
    if (target.is_channel) {
      memory_.Exclude(reinterpret_cast<const void*>(target.begin()), sizeof(ChanCore));
    }
  }
  std::ranges::sort(targets_, {}, &Target::begin);

  for (const std::uintptr_t inverted_word : stack_words_) {
    const Target* target = FindTarget(~inverted_word);
    if (target != nullptr && target->is_channel) ++channels_[target->index].pointer_count;
  }
  for (Channel& channel : channels_) {
    if (channel.has_other_waiter || channel.pointer_count < channel.handle_count) {
      MarkChannel(channel);
    }
  }
  // A waiter that is in no known queue has been claimed, or its channel was not found.
  for (std::uint32_t index = 0; index < candidates_.size(); ++index) {
    const Candidate& candidate = candidates_[index];
    if (candidate.queued_waiter_count != candidate.waiter_count) MarkCandidate(index);
  }
  DrainWorklist();
}

// Send and Recv do not record their channel, because that would slow them down. It is the word of
// the stack that points to a channel whose queue begins with this waiter. Later waiters are found
// from that queue.
void WaitGraph::FindChannelOfFirstWaiter(const Candidate& candidate) {
  const Waiter& waiter = candidate.goroutine->waiter;
  if (waiters_.Find(Invert(&waiter))->is_queued) return;
  // The first waiter of a queue links back to the last, which has no successor.
  const Waiter* previous = waiter.node.previous;
  if (waiters_.Find(Invert(previous)) == nullptr || previous->node.next != nullptr) return;

  const ChanDirection direction = LoadWaitReason(*candidate.goroutine) == WaitReason::kChanSend
                                      ? ChanDirection::kSend
                                      : ChanDirection::kRecv;
  for (const std::uintptr_t inverted_word : GetInvertedWords(candidate)) {
    const std::uintptr_t address = ~inverted_word;
    ChannelCopy copy;
    if (address % alignof(ChanCore) == 0 && memory_.IsScanned(address) &&
        copy.Read(memory_, address) && copy->queue(direction).front() == &waiter) {
      return AddChannel(address);
    }
  }
}

void WaitGraph::AddChannel(std::uintptr_t address) {
  ChannelCopy copy;
  if (std::exchange(channel_addresses_[~address], true) || !copy.Read(memory_, address)) return;
  Channel channel{};
  channel.first_waiter_index = channel_waiters_.size();
  channel.handle_count = copy->ref_count.count();
  AddQueue(channel, copy->queue(ChanDirection::kSend).front());
  AddQueue(channel, copy->queue(ChanDirection::kRecv).front());
  targets_.push_back({~address, kChannelTargetSize, static_cast<std::uint32_t>(channels_.size()),
                      /*is_channel=*/true});
  channels_.push_back(channel);
}

// A paused thread may be changing the queue, so this reads only the waiters of candidates, and each
// of them once.
void WaitGraph::AddQueue(Channel& channel, const Waiter* first) {
  for (const Waiter* waiter = first; waiter != nullptr; waiter = WaitQueue::Next(*waiter)) {
    WaiterInfo* info = waiters_.Find(Invert(waiter));
    if (info == nullptr || std::exchange(info->is_queued, true)) {
      channel.has_other_waiter = true;
      return;
    }
    ++candidates_[info->candidate_index].queued_waiter_count;
    channel_waiters_.push_back(info->candidate_index);
    ++channel.waiter_count;
  }
}

void WaitGraph::MarkFrom(std::span<const std::uintptr_t> words) {
  for (const std::uintptr_t word : words) {
    if (const Target* target = FindTarget(word)) MarkTarget(*target);
  }
  DrainWorklist();
}

const WaitGraph::Target* WaitGraph::FindTarget(std::uintptr_t word) const {
  const std::uintptr_t address = word & kAddressMask;
  if (targets_.empty() || address < targets_[0].begin()) return nullptr;
  const Target* target = std::ranges::upper_bound(targets_, address, {}, &Target::begin) - 1;
  return address - target->begin() < target->size ? target : nullptr;
}

void WaitGraph::MarkTarget(const Target& target) {
  target.is_channel ? MarkChannel(channels_[target.index]) : MarkCandidate(target.index);
}

void WaitGraph::MarkChannel(Channel& channel) {
  if (std::exchange(channel.is_marked, true)) return;
  for (std::size_t i = 0; i < channel.waiter_count; ++i) {
    MarkCandidate(channel_waiters_[channel.first_waiter_index + i]);
  }
}

void WaitGraph::MarkCandidate(std::uint32_t index) {
  if (std::exchange(candidates_[index].is_marked, true)) return;
  ++marked_count_;
  worklist_.push_back(index);
}

void WaitGraph::DrainWorklist() {
  while (!worklist_.empty()) {
    const Candidate& candidate = candidates_[worklist_.back()];
    worklist_.pop_back();
    for (const std::uintptr_t inverted_word : GetInvertedWords(candidate)) {
      if (const Target* target = FindTarget(~inverted_word)) MarkTarget(*target);
    }
  }
}

void WaitGraph::GetLeaked(PageVector<Goroutine*>& leaked) const {
  for (const Candidate& candidate : candidates_) {
    if (!candidate.is_marked || candidate.waiter_count == 0) leaked.push_back(candidate.goroutine);
  }
}

}  // namespace weft::internal
