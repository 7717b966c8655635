// Allocating collected objects, and pointers to them.

#ifndef WEFT_GC_PTR_H_
#define WEFT_GC_PTR_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "weft/base/platform.h"
#include "weft/gc/internal/allocate.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/object_kind.h"  // IWYU pragma: export
#include "weft/gc/internal/tagged_pointer.h"

namespace weft::internal::heap {

// Gives New, PtrTo, Vector and Weak access to the TaggedPointer in a Ptr.
struct PtrAccess {
  template <class Ptr>
  WEFT_ALWAYS_INLINE static TaggedPointer& GetPointer(Ptr& ptr) {
    return ptr.pointer_;
  }
};

template <class T>
void InvokeDestructor(void* object) noexcept {
  static_cast<T*>(object)->~T();
}

}  // namespace weft::internal::heap

namespace weft::gc {

// Keeps a collected object alive. It is safe anywhere: on any stack, in a collected object, a
// global, a closure or a container. Outside collected objects and goroutines' stacks it is a root,
// which costs what a std::shared_ptr does, and a cycle through a root is never collected.
//
// As with any pointer, writing a Ptr while another goroutine uses that same Ptr is a data race.
template <class T>
class Ptr {
 public:
  using element_type = T;

  // Not defaulted, because value-initialization would then zero the Ptr before constructing it.
  [[gnu::always_inline]] Ptr() noexcept {}
  [[gnu::always_inline]] Ptr(std::nullptr_t) noexcept {}  // NOLINT: implicit by design

  // Never throws, but CanSkipDestructor relies on this constructor not being noexcept.
  [[gnu::always_inline]] Ptr(const Ptr& other) : pointer_(other.pointer_.address()) {}
  // Leaves `other` null.
  [[gnu::always_inline]] Ptr(Ptr&& other) noexcept : pointer_(other.pointer_.address()) {
    other.pointer_.ClearAfterMove();
  }
  template <class U>
    requires std::is_convertible_v<U*, T*>
  Ptr(const Ptr<U>& other) noexcept  // NOLINT: implicit by design
      : pointer_(ToAddress(other.get())) {}

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): self-assignment is safe.
  WEFT_ALWAYS_INLINE Ptr& operator=(const Ptr& other) noexcept {
    pointer_.Assign(other.pointer_.address());
    return *this;
  }
  WEFT_ALWAYS_INLINE Ptr& operator=(Ptr&& other) noexcept {
    // `other` may be in an object that only this Ptr keeps alive.
    const Ptr source(std::move(other));
    pointer_.Assign(source.pointer_.address());
    return *this;
  }
  WEFT_ALWAYS_INLINE Ptr& operator=(std::nullptr_t) noexcept {
    pointer_.Assign(0);
    return *this;
  }

  // A raw pointer or a reference is valid for as long as some Ptr keeps the object alive.
  WEFT_ALWAYS_INLINE T* get() const noexcept { return reinterpret_cast<T*>(pointer_.address()); }
  WEFT_ALWAYS_INLINE T* operator->() const noexcept { return get(); }
  WEFT_ALWAYS_INLINE std::add_lvalue_reference_t<T> operator*() const noexcept { return *get(); }
  WEFT_ALWAYS_INLINE explicit operator bool() const noexcept { return pointer_.address() != 0; }

  bool operator==(std::nullptr_t) const noexcept { return !*this; }
  template <class U>
  bool operator==(const Ptr<U>& other) const noexcept {
    return get() == other.get();
  }
  // Objects never move, so the order and the hash are stable.
  template <class U>
  std::strong_ordering operator<=>(const Ptr<U>& other) const noexcept {
    return std::compare_three_way()(get(), other.get());
  }
  template <class H>
  friend H AbslHashValue(H state, const Ptr& ptr) {
    return H::combine(std::move(state), ptr.get());
  }

 private:
  friend struct internal::heap::PtrAccess;

  static std::uintptr_t ToAddress(T* object) { return reinterpret_cast<std::uintptr_t>(object); }

  internal::heap::TaggedPointer pointer_;
};

template <class T>
inline constexpr bool kSkipDestructor<Ptr<T>> = true;

// Constructs a collected T from `args`. May wait. Throws OutOfMemory or the constructor's
// exception.
//
// Some time after the object becomes unreachable, its destructor runs on another goroutine. By
// then, the object's Ptrs to other dead objects are null.
template <class T, class... Args>
WEFT_ALWAYS_INLINE Ptr<T> New(Args&&... args) {
  namespace heap = internal::heap;
  static_assert(!std::is_array_v<T>, "T must not be an array type; use gc::Vector or std::array");
  static_assert(alignof(T) <= heap::kPageBytes, "alignof(T) must not exceed 32 KiB");
  constexpr heap::SlotLayout kLayout =
      heap::ComputeSlotLayout(heap::GetObjectKind<T>(), sizeof(T), alignof(T));
  Ptr<T> result;
  void* const slot = heap::Allocate(heap::PtrAccess::GetPointer(result), kLayout);
  // As in the standard library's headers, narrowing and omitted fields cause no warning here.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"
  ::new (slot) T(std::forward<Args>(args)...);
#pragma GCC diagnostic pop
  if constexpr (kLayout.kind() == heap::ObjectKind::kDestructible) {
    kLayout.GetDestructor(slot) = &heap::InvokeDestructor<T>;
  }
  return result;
}

// Converts a raw pointer, such as `this` or the result of a cast, to a Ptr. A Ptr to a member keeps
// the whole object alive. `object` must be null or point into a live collected object; any other
// value is a fatal error.
template <class T>
Ptr<T> PtrTo(T* object) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  if (address != 0) internal::heap::CheckLiveObject(address);
  Ptr<T> result;
  internal::heap::PtrAccess::GetPointer(result).Assign(address);
  return result;
}

}  // namespace weft::gc

template <class T>
struct std::hash<weft::gc::Ptr<T>> {
  std::size_t operator()(const weft::gc::Ptr<T>& ptr) const noexcept {
    return std::hash<T*>()(ptr.get());
  }
};

#endif  // WEFT_GC_PTR_H_
