// Decides which goroutines that wait on channels are unreachable, by conservative marking.
//
// A *candidate* is a goroutine that only a channel operation can wake. A pointer to a channel marks
// the channel, which marks its waiters. A pointer into a candidate's stack marks that candidate,
// because it may be a reference to a handle there. A marked candidate may run again, so the words
// of its stack are pointers too. Whatever remains unmarked is leaked.
//
// A channel's reference count cannot decide this alone, since a reference to a handle is not
// counted, and a stale copy of a handle looks like a handle. It does show that a channel is
// reachable when the candidates' stacks have fewer pointers to it than it has handles.

#ifndef WEFT_DEBUG_INTERNAL_LEAKS_WAIT_GRAPH_H_
#define WEFT_DEBUG_INTERNAL_LEAKS_WAIT_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/page_vector.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/leaks/process_memory.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {

// Every thread that could use a channel must be stopped while this exists. It does not call malloc.
// It stores addresses inverted, so that the scan of memory does not take them for pointers.
class WaitGraph {
 public:
  explicit WaitGraph(ProcessMemory& memory) : memory_(memory) {}

  // Step 1: offer each goroutine while it is suspended at `point`.
  void AddIfCandidate(Goroutine& goroutine, const StopPoint& point);

  // Step 2, once `memory` excludes the stacks and the goroutine records. It also excludes the
  // channels.
  void FindChannels();

  // Step 3: pass every word that is not in a candidate's stack or record.
  void MarkFrom(std::span<const std::uintptr_t> words);

  bool IsCandidate(const Goroutine& goroutine) const;
  bool has_unmarked_candidate() const { return marked_count_ != candidates_.size(); }

  // Step 4.
  void GetLeaked(PageVector<Goroutine*>& leaked) const;

 private:
  struct Candidate {
    Goroutine* goroutine;
    std::size_t first_word_index;  // In `stack_words_`.
    std::size_t word_count;
    std::uint32_t waiter_count;         // One for each channel case. It is 0 for nil channels.
    std::uint32_t queued_waiter_count;  // Of those, how many were found in a channel's queue.
    bool is_marked;
  };

  struct Channel {
    std::size_t first_waiter_index;  // In `channel_waiters_`.
    std::size_t waiter_count;
    std::size_t handle_count;
    std::size_t pointer_count;  // In the candidates' stacks.
    bool has_other_waiter;      // A waiter that is not a candidate's.
    bool is_marked;
  };

  // The memory of a channel, or of a candidate's frames.
  struct Target {
    std::uintptr_t begin() const { return ~inverted_begin; }

    std::uintptr_t inverted_begin;
    std::size_t size;
    std::uint32_t index;
    bool is_channel;
  };

  struct WaiterInfo {
    std::uint32_t candidate_index;
    bool is_queued;
  };

  void AddWaiter(const Waiter& waiter);
  void AddStackWord(std::uintptr_t word);
  std::span<const std::uintptr_t> GetInvertedWords(const Candidate& candidate) const;

  void FindChannelOfFirstWaiter(const Candidate& candidate);
  void AddChannel(std::uintptr_t address);
  void AddQueue(Channel& channel, const Waiter* first);

  // Returns null if `word` points to no target.
  const Target* FindTarget(std::uintptr_t word) const;
  void MarkTarget(const Target& target);
  void MarkChannel(Channel& channel);
  void MarkCandidate(std::uint32_t index);
  void DrainWorklist();

  ProcessMemory& memory_;
  PageVector<Candidate> candidates_;
  PageVector<std::uintptr_t> stack_words_;
  PageVector<Channel> channels_;
  PageVector<std::uint32_t> channel_waiters_;  // Indexes of candidates.
  PageVector<Target> targets_;                 // Sorted by address, after FindChannels.
  PageVector<std::uint32_t> worklist_;         // Marked candidates whose words are yet to be read.
  std::size_t marked_count_ = 0;
  // These are keyed by inverted addresses.
  IdMap<bool> candidate_records_;
  IdMap<bool> channel_addresses_;
  IdMap<WaiterInfo> waiters_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_LEAKS_WAIT_GRAPH_H_
