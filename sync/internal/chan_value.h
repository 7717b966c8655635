// The type-erased representation of a channel's values.
//
// A "word" is a trivially copyable value of up to eight bytes. It is copied under the channel's
// lock, and a parked sender keeps it in Waiter::value. Any other value is an "object". An object is
// passed by address and moved outside the runtime, because its constructors are user code.

#ifndef WEFT_SYNC_INTERNAL_CHAN_VALUE_H_
#define WEFT_SYNC_INTERNAL_CHAN_VALUE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::internal {

// A word, a sender's T*, or a receiver's empty std::optional<T>*.
using Payload = std::uint64_t;

template <class T>
inline constexpr bool kIsWord = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Payload);

// Whether converting an rvalue of type V to a T may take its contents.
template <class V, class T>
concept MovedByConversion = std::is_class_v<V> && !std::is_trivially_copyable_v<V> &&
                            !std::is_base_of_v<T, V> && std::is_convertible_v<V, T>;

// Converts `value` without moving from it, for a send that may fail.
template <class T, class V>
T CopyForSend(V& value) {
  static_assert(std::is_convertible_v<V&, T>,
                "a send that can fail leaves the value with the caller, so it needs one that it "
                "can copy, or std::move of the channel's own type");
  return static_cast<T>(value);
}

template <class T>
Payload ToWord(const T& value) {
  Payload word = 0;
  if constexpr (!std::is_empty_v<T>) std::memcpy(&word, std::addressof(value), sizeof(T));
  return word;
}

template <class T>
T FromWord(Payload word) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), &word, sizeof(T));
  return std::bit_cast<T>(bytes);
}

inline Payload ToPayload(void* address) { return reinterpret_cast<std::uintptr_t>(address); }
inline void* ToAddress(Payload payload) { return reinterpret_cast<void*>(payload); }

template <class T>
Payload MakeSendPayload(T& value) {
  if constexpr (kIsWord<T>) {
    return ToWord(value);
  } else {
    return ToPayload(std::addressof(value));
  }
}

template <class T>
Payload MakeRecvPayload(std::optional<T>& destination) {
  return kIsWord<T> ? 0 : ToPayload(std::addressof(destination));
}

// Call it after a receive. It does nothing for an object, which is already in `destination`.
template <class T>
void StoreReceivedWord(Payload payload, std::optional<T>& destination) {
  if constexpr (kIsWord<T>) destination.emplace(FromWord<T>(payload));
}

// The layout and operations of an object's type. A move that throws ends the process, because it
// would leave the peer with an incomplete transfer.
struct ObjectType {
  std::size_t size;
  std::size_t alignment;
  void (*move_to_storage)(void* storage, void* source) noexcept;
  void (*move_to_optional)(void* optional, void* source) noexcept;
  void (*destroy)(void* object) noexcept;
};

template <class T>
inline constexpr ObjectType kObjectType = {
    .size = sizeof(T),
    .alignment = alignof(T),
    .move_to_storage =
        [](void* storage, void* source) noexcept {
          ::new (storage) T(std::move(*static_cast<T*>(source)));
        },
    .move_to_optional =
        [](void* optional, void* source) noexcept {
          static_cast<std::optional<T>*>(optional)->emplace(std::move(*static_cast<T*>(source)));
        },
    .destroy = [](void* object) noexcept { std::destroy_at(static_cast<T*>(object)); },
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_CHAN_VALUE_H_
