// Intrusive reference counting, which every handle in this package uses.

#ifndef WEFT_SYNC_INTERNAL_REF_PTR_H_
#define WEFT_SYNC_INTERNAL_REF_PTR_H_

#include <cstddef>
#include <utility>

#include "weft/base/atomic.h"

namespace weft::internal {

// The count starts at one.
class RefCount {
 public:
  void Increment() { count_.fetch_add(1, std::memory_order_relaxed); }

  // Returns whether the caller held the last reference, in which case it does no read-modify-write.
  bool Decrement() { return IsOne() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  // The acquire load pairs with Decrement by the other holders.
  bool IsOne() const { return count_.load(std::memory_order_acquire) == 1; }

  std::size_t count() const { return count_.load(std::memory_order_relaxed); }

 private:
  Atomic<std::size_t> count_{1};
};

// T has a RefCount `ref_count` and a static `Destroy(T*)`. Destroy frees memory and may run user
// code, so never drop a reference inside the runtime.
template <class T>
class RefPtr {
 public:
  constexpr RefPtr() = default;
  RefPtr(const RefPtr& other) noexcept : RefPtr(Share(other.pointer_)) {}
  RefPtr(RefPtr&& other) noexcept : pointer_(other.Release()) {}
  RefPtr& operator=(RefPtr other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~RefPtr() {
    if (pointer_ != nullptr && pointer_->ref_count.Decrement()) T::Destroy(pointer_);
  }

  // Takes ownership of a reference that the caller holds.
  static RefPtr Adopt(T* pointer) { return RefPtr(pointer); }
  // Adds a reference.
  static RefPtr Share(T* pointer) {
    if (pointer != nullptr) pointer->ref_count.Increment();
    return RefPtr(pointer);
  }
  // Transfers ownership of the reference to the caller.
  T* Release() { return std::exchange(pointer_, nullptr); }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }

 private:
  explicit RefPtr(T* pointer) : pointer_(pointer) {}

  T* pointer_ = nullptr;
};

// Implements Destroy for nodes that hold a RefPtr `parent`. It is iterative, because recursive
// destruction of a long chain would overflow the stack.
template <class T>
void DestroyChain(T* node) {
  do {
    T* const parent = node->parent.Release();
    delete node;
    node = parent;
  } while (node != nullptr && node->ref_count.Decrement());
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_REF_PTR_H_
