#ifndef WEFT_DEBUG_INTERNAL_ID_MAP_H_
#define WEFT_DEBUG_INTERNAL_ID_MAP_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/base/arena.h"

namespace weft::internal {

// A hash map from nonzero integers, for code that must not call malloc. It uses linear probing.
// Inserting or erasing invalidates every reference to a value.
template <class Value>
class IdMap {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  IdMap() = default;
  IdMap(const IdMap&) = delete;
  IdMap& operator=(const IdMap&) = delete;
  ~IdMap() { Unmap(slots_); }

  std::size_t size() const { return size_; }

  // Returns null if `id` is absent.
  Value* Find(std::uint64_t id) const {
    if (size_ == 0) return nullptr;
    Slot& slot = slots_[FindIndex(id)];
    return slot.id == 0 ? nullptr : &slot.value;
  }

  // Inserts a value-initialized Value if `id` is absent.
  Value& operator[](std::uint64_t id) {
    if (2 * (size_ + 1) > slots_.size()) Grow();
    Slot& slot = slots_[FindIndex(id)];
    if (slot.id == 0) {
      slot = {id, Value()};
      ++size_;
    }
    return slot.value;
  }

  // Returns whether `id` was present.
  bool Erase(std::uint64_t id) {
    if (Find(id) == nullptr) return false;
    // Each later slot of the cluster moves into the hole if its probe sequence includes the hole.
    std::size_t hole = FindIndex(id);
    for (std::size_t index = Wrap(hole + 1); slots_[index].id != 0; index = Wrap(index + 1)) {
      if (Wrap(index - GetHomeIndex(slots_[index].id)) >= Wrap(index - hole)) {
        slots_[std::exchange(hole, index)] = slots_[index];
      }
    }
    slots_[hole].id = 0;
    --size_;
    return true;
  }

  // Calls `visit(id, value)`, which must not insert or erase.
  template <class F>
  void ForEach(F visit) const {
    for (Slot& slot : slots_) {
      if (slot.id != 0) visit(slot.id, slot.value);
    }
  }

 private:
  static constexpr std::size_t kMinSlotCount = 256;

  struct Slot {
    std::uint64_t id;  // 0 if the slot is empty.
    Value value;
  };

  static void Unmap(std::span<Slot> slots) {
    if (!slots.empty()) UnmapPages(slots.data(), slots.size_bytes());
  }

  std::size_t Wrap(std::size_t index) const { return index & (slots_.size() - 1); }

  // Fibonacci hashing.
  std::size_t GetHomeIndex(std::uint64_t id) const {
    return (id * 0x9e37'79b9'7f4a'7c15) >> (64 - std::countr_zero(slots_.size()));
  }

  // Returns the slot that has `id`, or else the one in which to insert it.
  std::size_t FindIndex(std::uint64_t id) const {
    std::size_t index = GetHomeIndex(id);
    while (slots_[index].id != 0 && slots_[index].id != id) index = Wrap(index + 1);
    return index;
  }

  void Grow() {
    const std::size_t slot_count = std::max(2 * slots_.size(), kMinSlotCount);
    const std::span<Slot> old_slots = slots_;
    slots_ = {static_cast<Slot*>(MapPages(slot_count * sizeof(Slot))), slot_count};
    for (const Slot& slot : old_slots) {
      if (slot.id != 0) slots_[FindIndex(slot.id)] = slot;
    }
    Unmap(old_slots);
  }

  std::span<Slot> slots_;  // Its size is 0 or a power of two.
  std::size_t size_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_ID_MAP_H_
