#ifndef WEFT_GC_WEAK_H_
#define WEFT_GC_WEAK_H_

#include <cstdint>
#include <memory>
#include <type_traits>

#include "weft/gc/internal/allocate.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/ptr.h"

namespace weft::gc {

// Refers to a collected object without keeping it alive. It is safe wherever a Ptr is.
template <class T>
class Weak {
 public:
  Weak() = default;

  // Allocates a 16-byte handle, and so may wait or throw like New. Copies share the handle.
  template <class U>
    requires std::is_convertible_v<U*, T*>
  Weak(const Ptr<U>& object) {  // NOLINT: implicit by design
    namespace heap = internal::heap;
    if (!object) return;
    constexpr auto kLayout =
        heap::ComputeSlotLayout(heap::ObjectKind::kWeakHandle, sizeof(std::uintptr_t), 1);
    T* const target = object.get();
    void* const slot = heap::Allocate(heap::PtrAccess::GetPointer(handle_), kLayout);
    *std::start_lifetime_as<std::uintptr_t>(slot) = reinterpret_cast<std::uintptr_t>(target);
  }

  // Returns the object, or null once a cycle has found it dead (before its destructor runs).
  Ptr<T> Lock() const {
    Ptr<T> result;
    if (handle_) {
      internal::heap::ReadWeakHandle(*handle_, internal::heap::PtrAccess::GetPointer(result));
    }
    return result;
  }

 private:
  Ptr<const std::uintptr_t> handle_;
};

template <class T>
inline constexpr bool kSkipDestructor<Weak<T>> = true;

}  // namespace weft::gc

#endif  // WEFT_GC_WEAK_H_
