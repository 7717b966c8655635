// Selects a type's ObjectKind at compile time. The collector skips a destructor that only destroys
// Ptrs, so sweeping the most common node types has no per-object cost. The test for such a
// destructor is conservative: a type that cannot be analyzed has its destructor run.

#ifndef WEFT_GC_INTERNAL_OBJECT_KIND_H_
#define WEFT_GC_INTERNAL_OBJECT_KIND_H_

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/gc/internal/layout.h"

namespace weft::gc {

// Specialize this as true for a class whose destructor need not run after an object has died.
template <class T>
inline constexpr bool kSkipDestructor = false;

}  // namespace weft::gc

namespace weft::internal::heap {

template <class T>
constexpr bool CanSkipDestructor();

// Placeholders for the initializers of an aggregate. The deleted conversion prevents brace elision
// from initializing, field by field, a member whose destructor must run.
// NOLINTBEGIN(google-explicit-constructor): the implicit conversions are their purpose.
struct AnySkippable {
  template <class T>
    requires(CanSkipDestructor<T>())
  operator T() &&;
  template <class T>
    requires(!CanSkipDestructor<T>())
  operator T() && = delete;
};
struct AnyValue {
  template <class T>
  operator T() &&;
};
struct AnyReference {
  template <class T>
  operator T&() &&;
};
// NOLINTEND(google-explicit-constructor)
struct Unconvertible {};  // Detects a member whose constructor accepts any type.

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
template <class T, class... Initializers>
concept InitializableFrom = requires { T{std::declval<Initializers>()...}; };
template <class T, class... Initializers>
concept HasMoreMembersThan = requires { T{std::declval<Initializers>()..., {}}; } ||
                             InitializableFrom<T, Initializers..., AnyValue> ||
                             InitializableFrom<T, Initializers..., AnyReference> ||
                             InitializableFrom<T, Initializers..., Unconvertible>;
#pragma GCC diagnostic pop

template <class T, class... Initializers>
constexpr bool CanSkipMemberDestructors() {
  constexpr std::size_t kMaxMembers = 40;  // Each element of an array counts as a member.
  if constexpr (sizeof...(Initializers) == kMaxMembers) {
    return false;
  } else if constexpr (InitializableFrom<T, Initializers..., AnySkippable>) {
    return CanSkipMemberDestructors<T, Initializers..., AnySkippable>();
  } else {
    return sizeof...(Initializers) > 0 && !HasMoreMembersThan<T, Initializers...>;
  }
}

template <class T>
constexpr bool CanSkipDestructor() {
  using Unqualified = std::remove_cv_t<T>;
  if constexpr (gc::kSkipDestructor<Unqualified> || std::is_trivially_destructible_v<Unqualified>) {
    return true;
  } else if constexpr (std::is_aggregate_v<Unqualified> && !std::is_union_v<Unqualified>) {
    // Ptr's move constructor is noexcept and its copy constructor is not. If the two differ in the
    // same way for an aggregate, it has an implicit move constructor, which a user-declared
    // destructor would have suppressed.
    if constexpr (std::is_nothrow_move_constructible_v<Unqualified> &&
                  !std::is_nothrow_copy_constructible_v<Unqualified>) {
      return CanSkipMemberDestructors<Unqualified>();
    }
  }
  return false;
}

template <class T>
constexpr ObjectKind GetObjectKind() {
  if (std::is_trivially_destructible_v<T>) return ObjectKind::kNoScan;
  return CanSkipDestructor<T>() ? ObjectKind::kScan : ObjectKind::kDestructible;
}

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_OBJECT_KIND_H_
