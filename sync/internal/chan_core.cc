#include "weft/sync/internal/chan_core.h"

#include <algorithm>
#include <new>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/slot_sequence.h"

namespace weft::internal {
namespace {

// This is at least the size of the address space that Linux gives a process by default.
constexpr std::size_t kMaxRingBytes = std::size_t{1} << 47;

}  // namespace

ChanCore* ChanCore::Create(std::size_t capacity, const ObjectType* type) {
  PollRequests(CallKind::kKeepsThread);
  std::size_t alignment = alignof(Payload);
  std::size_t stride = sizeof(Payload);
  if (type != nullptr) {
    alignment = std::max(type->alignment, alignof(SlotSequence));
    stride = RoundUp(type->size + sizeof(SlotSequence), alignment);
  }
  std::size_t ring_bytes;
  if (__builtin_mul_overflow(capacity, stride, &ring_bytes) || ring_bytes > kMaxRingBytes) {
    const auto signed_capacity = static_cast<std::ptrdiff_t>(capacity);
    if (signed_capacity < 0) Fatal("channel capacity %td is negative", signed_capacity);
    Fatal("channel capacity %zu is too large for slots of %zu bytes", capacity, stride);
  }
  // Aligning the ring within a padded allocation is faster than an aligned allocation.
  const std::size_t alignment_padding = alignment > alignof(ChanCore) ? alignment : 0;
  void* const memory =
      ::operator new(sizeof(ChanCore) + alignment_padding + ring_bytes, std::nothrow);
  if (memory == nullptr) Fatal("out of memory for a channel of capacity %zu", capacity);
  auto* const slots = reinterpret_cast<std::byte*>(
      RoundUp(reinterpret_cast<std::uintptr_t>(memory) + sizeof(ChanCore), alignment));
  auto* const core = new (memory) ChanCore(capacity, type, stride, slots);
  if (type != nullptr) {
    for (std::size_t i = 0; i < capacity; ++i) {
      new (&core->GetSlotSequence(slots + (i * stride))) SlotSequence(0);
    }
  }
  return core;
}

void ChanCore::Destroy(ChanCore* core) {
  if (!core->carries_words()) core->DestroyObjects();
  core->~ChanCore();
  ::operator delete(core);
}

void ChanCore::DestroyObjects() {
  Payload unused_payload = 0;
  ChanTransfer transfer;
  const std::size_t empty_slot_count = capacity_ - size_;
  // A call through a reference to the last handle may still be moving its object.
  const auto wait_for_slot = [&] {
    RunInSequence(GetSlotSequence(transfer.slot), transfer.sequence, CallKind::kKeepsThread, [] {});
  };
  for (std::size_t i = 0; i < empty_slot_count; ++i) {
    Push<false>(unused_payload, transfer);
    wait_for_slot();
  }
  while (size_ != empty_slot_count) {
    Pop<false>(unused_payload, transfer);
    wait_for_slot();
    type_->destroy(transfer.slot);
  }
}

bool ChanCore::Close(WakeList& woken) {
  if (std::exchange(closed_, true)) return false;
  receivers_.ClaimAll(std::to_underlying(ChanResult::kClosed), woken);
  senders_.ClaimAll(std::to_underlying(ChanResult::kClosed), woken);
  return true;
}

void ChanCore::MoveObjects(ChanDirection direction, Payload payload, const ChanTransfer& transfer,
                           CallKind call_kind) const {
  direction == ChanDirection::kSend
      ? MoveTypedObjects<ChanDirection::kSend>(*type_, payload, transfer, call_kind)
      : MoveTypedObjects<ChanDirection::kRecv>(*type_, payload, transfer, call_kind);
}

void ChanCore::WakePeer(const Waiter& peer) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  Wake(scope.thread(), *peer.sleeper);
}

}  // namespace weft::internal
