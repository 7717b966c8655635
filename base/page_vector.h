#ifndef WEFT_BASE_PAGE_VECTOR_H_
#define WEFT_BASE_PAGE_VECTOR_H_

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "weft/base/arena.h"

namespace weft {

// A growable array for code that must not call malloc. It grows with mremap, without copying.
template <class T>
class PageVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  constexpr PageVector() = default;
  PageVector(const PageVector&) = delete;
  PageVector& operator=(const PageVector&) = delete;
  ~PageVector() {
    if (items_ != nullptr) internal::UnmapPages(static_cast<void*>(items_), capacity_ * sizeof(T));
  }

  void push_back(const T& item) {
    if (size_ == capacity_) [[unlikely]] {
      SetCapacity(std::max(2 * capacity_, kMinCapacity));
    }
    items_[size_++] = item;
  }
  void pop_back() { --size_; }
  // Keeps the first `size` items.
  void truncate(std::size_t size) { size_ = size; }

  // Shrinks the mapping if less than a quarter of it is in use.
  void Trim() {
    if (capacity_ > kMinCapacity && size_ < capacity_ / 4) {
      SetCapacity(std::max(2 * size_, kMinCapacity));
    }
  }

  T& operator[](std::size_t index) const { return items_[index]; }
  T& back() const { return items_[size_ - 1]; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  static constexpr std::size_t kMinCapacity = 1024;

  void SetCapacity(std::size_t capacity) {
    items_ = static_cast<T*>(internal::RemapPages(static_cast<void*>(items_), capacity_ * sizeof(T),
                                                  capacity * sizeof(T)));
    capacity_ = capacity;
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace weft

#endif  // WEFT_BASE_PAGE_VECTOR_H_
