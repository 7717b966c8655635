// Go's hchan: a ring buffer and two wait queues, under one lock and in one allocation.
//
// The second party to arrive decides each operation, inside the runtime and under the lock. It also
// does the work of a parked peer, whose call is complete when it wakes. Words are copied under the
// lock.
//
// Objects are moved after the lock has been released and the runtime left. The decision is recorded
// as a ChanTransfer: a claimed peer, which stays parked until its value has been moved, and a slot
// with a sequence number. A slot's sequence number increases each time it is filled or emptied. A
// transfer waits until the slot reaches its number, so values keep the order of the decisions; see
// slot_sequence.h.
//
// A goroutine that observes the effect of a call may destroy the channel. The call's last access to
// the channel is therefore the unlock or the store of the sequence number.

#ifndef WEFT_SYNC_INTERNAL_CHAN_CORE_H_
#define WEFT_SYNC_INTERNAL_CHAN_CORE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/chan_value.h"
#include "weft/sync/internal/ref_ptr.h"
#include "weft/sync/internal/slot_sequence.h"

namespace weft::internal {

enum class ChanDirection : std::uint8_t { kSend, kRecv };

// The result of a send or a receive. A claimed waiter finds it in Waiter::result.
enum class ChanResult : std::uint8_t { kClosed, kCompleted, kWouldBlock };

// The work that remains after a completed operation has released the lock.
struct ChanTransfer {
  Waiter* peer = nullptr;     // The claimed waiter to wake, if any.
  std::byte* slot = nullptr;  // Set only for an object that passes through the ring.
  std::uint32_t sequence = 0;
};

class ChanCore {
 public:
  // Call these outside the runtime. `type` is null for a channel of words.
  static ChanCore* Create(std::size_t capacity, const ObjectType* type);
  static void Destroy(ChanCore* core);

  bool carries_words() const { return type_ == nullptr; }
  std::size_t capacity() const { return capacity_; }

  // These require `lock`.
  std::size_t size() const { return size_; }
  WaitQueue& queue(ChanDirection direction) {
    return direction == ChanDirection::kSend ? senders_ : receivers_;
  }
  template <bool kIsWordChan>
  ChanResult TrySend(Payload payload, ChanTransfer& transfer);
  template <bool kIsWordChan>
  ChanResult TryRecv(Payload& payload, ChanTransfer& transfer);
  ChanResult Try(ChanDirection direction, Payload& payload, ChanTransfer& transfer);
  // The case of TrySend or TryRecv in which an object passes through the ring and no peer waits.
  template <ChanDirection kDirection>
  bool TryReserveSlot(ChanTransfer& transfer);
  bool Close(WakeList& woken);
  // Empties a ring of words on which no sender waits. Returns whether it held any.
  bool DiscardWords() {
    head_ = tail_;
    return std::exchange(size_, 0) != 0;
  }

  // Moves the objects of `transfer` and wakes its peer. Call it outside the runtime.
  void MoveObjects(ChanDirection direction, Payload payload, const ChanTransfer& transfer,
                   CallKind call_kind) const;
  // The same for a caller that knows the channel's type, so that the moves can be inlined.
  template <ChanDirection kDirection>
  void MoveTypedObjects(const ObjectType& type, Payload payload, const ChanTransfer& transfer,
                        CallKind call_kind) const;

  BiasedLock<LockRank::kWaitQueue> lock;

 private:
  ChanCore(std::size_t capacity, const ObjectType* type, std::size_t stride, std::byte* slots)
      : capacity_(capacity), slots_(slots), stride_(stride), type_(type) {}

  Payload& word(std::size_t index) const { return reinterpret_cast<Payload*>(slots_)[index]; }
  // A slot for an object stores its sequence number in its last bytes.
  SlotSequence& GetSlotSequence(std::byte* slot) const {
    return reinterpret_cast<SlotSequence*>(slot + stride_)[-1];
  }
  static void WakePeer(const Waiter& peer);
  void DestroyObjects();

  template <bool kIsWordChan>
  void Push(Payload payload, ChanTransfer& transfer);
  template <bool kIsWordChan>
  void Pop(Payload& payload, ChanTransfer& transfer);

  // `lock` guards these fields. Receivers wait only while the ring is empty, and senders only while
  // it is full.
  WaitQueue receivers_;
  WaitQueue senders_;
  std::size_t size_ = 0;
  std::size_t head_ = 0;  // The index of the next slot to empty.
  std::size_t tail_ = 0;  // The index of the next slot to fill.
  // For objects, the sequence numbers that Pop and Push assign in their current pass over the ring.
  std::uint32_t head_sequence_ = 1;
  std::uint32_t tail_sequence_ = 0;
  bool closed_ = false;

  const std::size_t capacity_;
  std::byte* const slots_;
  const std::size_t stride_;
  const ObjectType* const type_;

 public:
  RefCount ref_count;
};

template <bool kIsWordChan>
WEFT_INLINE_IF_OPTIMIZED void ChanCore::Push(Payload payload, ChanTransfer& transfer) {
  const std::size_t index = tail_;
  tail_ = index + 1 == capacity_ ? 0 : index + 1;
  ++size_;
  if constexpr (kIsWordChan) {
    word(index) = payload;
  } else {
    transfer.slot = slots_ + (index * stride_);
    transfer.sequence = tail_sequence_;
    if (tail_ == 0) tail_sequence_ += 2;
  }
}

template <bool kIsWordChan>
WEFT_INLINE_IF_OPTIMIZED void ChanCore::Pop(Payload& payload, ChanTransfer& transfer) {
  const std::size_t index = head_;
  head_ = index + 1 == capacity_ ? 0 : index + 1;
  --size_;
  if constexpr (kIsWordChan) {
    payload = word(index);
  } else {
    transfer.slot = slots_ + (index * stride_);
    transfer.sequence = head_sequence_;
    if (head_ == 0) head_sequence_ += 2;
  }
}

template <bool kIsWordChan>
WEFT_INLINE_IF_OPTIMIZED ChanResult ChanCore::TrySend(Payload payload, ChanTransfer& transfer) {
  if (Waiter* receiver = receivers_.ClaimFirst()) {
    if constexpr (kIsWordChan) receiver->value = payload;
    receiver->result = std::to_underlying(ChanResult::kCompleted);
    transfer.peer = receiver;
    return ChanResult::kCompleted;
  }
  if (closed_) [[unlikely]] {
    return ChanResult::kClosed;
  }
  if (size_ == capacity_) return ChanResult::kWouldBlock;
  Push<kIsWordChan>(payload, transfer);
  return ChanResult::kCompleted;
}

template <bool kIsWordChan>
WEFT_INLINE_IF_OPTIMIZED ChanResult ChanCore::TryRecv(Payload& payload, ChanTransfer& transfer) {
  Waiter* const sender = senders_.ClaimFirst();
  if (size_ != 0) {
    Pop<kIsWordChan>(payload, transfer);
    if (sender == nullptr) return ChanResult::kCompleted;
    // The ring was full, so the sender's value gets the same slot, with the next sequence number.
    ChanTransfer refill;
    Push<kIsWordChan>(sender->value, refill);
  } else if (sender == nullptr) {
    return closed_ ? ChanResult::kClosed : ChanResult::kWouldBlock;
  } else if constexpr (kIsWordChan) {
    payload = sender->value;
  }
  sender->result = std::to_underlying(ChanResult::kCompleted);
  transfer.peer = sender;
  return ChanResult::kCompleted;
}

template <ChanDirection kDirection>
WEFT_INLINE_IF_OPTIMIZED bool ChanCore::TryReserveSlot(ChanTransfer& transfer) {
  Payload unused_payload = 0;
  if constexpr (kDirection == ChanDirection::kSend) {
    if (size_ == capacity_ || !receivers_.empty() || closed_) return false;
    Push<false>(unused_payload, transfer);
  } else {
    if (size_ == 0 || !senders_.empty()) return false;
    Pop<false>(unused_payload, transfer);
  }
  return true;
}

WEFT_INLINE_IF_OPTIMIZED ChanResult ChanCore::Try(ChanDirection direction, Payload& payload,
                                                  ChanTransfer& transfer) {
  if (direction == ChanDirection::kSend) {
    return carries_words() ? TrySend<true>(payload, transfer) : TrySend<false>(payload, transfer);
  }
  return carries_words() ? TryRecv<true>(payload, transfer) : TryRecv<false>(payload, transfer);
}

template <ChanDirection kDirection>
WEFT_INLINE_IF_OPTIMIZED void ChanCore::MoveTypedObjects(const ObjectType& type, Payload payload,
                                                         const ChanTransfer& transfer,
                                                         CallKind call_kind) const {
  void* const own_address = ToAddress(payload);
  const Waiter* const peer = transfer.peer;
  if (transfer.slot == nullptr) {
    void* const peer_address = ToAddress(peer->value);
    kDirection == ChanDirection::kSend ? type.move_to_optional(peer_address, own_address)
                                       : type.move_to_optional(own_address, peer_address);
    return WakePeer(*peer);
  }
  SlotSequence* const sequence = &GetSlotSequence(transfer.slot);
  RunInSequence(*sequence, transfer.sequence, call_kind, [=, &type] [[gnu::always_inline]] {
    if constexpr (kDirection == ChanDirection::kSend) {
      type.move_to_storage(transfer.slot, own_address);
    } else {
      type.move_to_optional(own_address, transfer.slot);
      type.destroy(transfer.slot);
      if (peer != nullptr) type.move_to_storage(transfer.slot, ToAddress(peer->value));
    }
    sequence->store(transfer.sequence + (peer == nullptr ? 1 : 2), std::memory_order_release);
    if (peer != nullptr) WakePeer(*peer);
  });
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_CHAN_CORE_H_
