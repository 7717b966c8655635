#ifndef WEFT_GC_VECTOR_H_
#define WEFT_GC_VECTOR_H_

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/base/fatal.h"
#include "weft/gc/internal/allocate.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/object_kind.h"
#include "weft/gc/ptr.h"

namespace weft::gc {

// Like std::vector, with the elements in the collected heap, so that a cycle through it is
// collected. It is one Ptr, and safe wherever a Ptr is. Calls that grow it may wait, as New does.
//
// Its destructor only drops the reference to the elements, which a later collection destroys. So a
// Vector that is a member of a collected object is empty in that object's destructor. An index out
// of range is a fatal error.
template <class T>
class Vector {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using reference = T&;
  using const_reference = const T&;
  using iterator = T*;
  using const_iterator = const T*;

  Vector() = default;
  explicit Vector(std::size_t count) { resize(count); }
  Vector(std::size_t count, const T& value) { resize(count, value); }
  template <std::input_iterator Iterator>
  Vector(Iterator first, Iterator last) {
    if constexpr (std::forward_iterator<Iterator>) reserve(std::distance(first, last));
    for (; first != last; ++first) emplace_back(*first);
  }
  Vector(std::initializer_list<T> values) : Vector(values.begin(), values.end()) {}
  Vector(const Vector& other) : Vector(other.begin(), other.end()) {}
  Vector(Vector&&) noexcept = default;
  Vector& operator=(const Vector& other) {
    if (this != &other) *this = Vector(other);
    return *this;
  }
  Vector& operator=(Vector&&) noexcept = default;

  std::size_t size() const { return buffer_ ? buffer_->size : 0; }
  std::size_t capacity() const { return buffer_ ? buffer_->capacity : 0; }
  bool empty() const { return size() == 0; }

  T* data() { return buffer_ ? buffer_->elements() : nullptr; }
  const T* data() const { return buffer_ ? buffer_->elements() : nullptr; }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }

  T& operator[](std::size_t index) { return *GetCheckedElement(index); }
  const T& operator[](std::size_t index) const { return *GetCheckedElement(index); }
  T& front() { return *GetCheckedElement(0); }
  const T& front() const { return *GetCheckedElement(0); }
  T& back() { return *GetCheckedElement(size() - 1); }
  const T& back() const { return *GetCheckedElement(size() - 1); }

  void reserve(std::size_t count) {
    if (count > capacity()) MoveElementsTo(Buffer::Create(count));
  }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size() < capacity()) return buffer_->Append(std::forward<Args>(args)...);
    const std::size_t index = size();
    const Ptr<Buffer> new_buffer = Buffer::Create(ComputeGrownCapacity(index + 1));
    // The new element is constructed first, because `args` may refer to an existing element.
    T* const new_element =
        std::construct_at(new_buffer->elements() + index, std::forward<Args>(args)...);
    // Runs only if moving an element throws.
    absl::Cleanup cleanup = [new_element] { std::destroy_at(new_element); };
    MoveElementsTo(new_buffer);
    std::move(cleanup).Cancel();
    ++new_buffer->size;
    return *new_element;
  }
  void push_back(const T& value) { emplace_back(value); }
  void push_back(T&& value) { emplace_back(std::move(value)); }

  T* insert(const T* position, T value) {
    const std::size_t index = GetCheckedIndex(position);
    push_back(std::move(value));
    return std::rotate(begin() + index, end() - 1, end()) - 1;
  }

  // These destroy the removed elements immediately.
  void pop_back() { Truncate(GetCheckedElement(size() - 1) - data()); }
  T* erase(const T* first, const T* last) {
    T* const erase_begin = begin() + GetCheckedIndex(first);
    T* const erase_end = begin() + GetCheckedIndex(last);
    if (erase_end < erase_begin) {
      internal::Fatal("gc::Vector: erase(first, last) was called with last before first");
    }
    if (erase_begin != erase_end) Truncate(std::move(erase_end, end(), erase_begin) - data());
    return erase_begin;
  }
  T* erase(const T* position) { return erase(position, GetCheckedElement(position - data()) + 1); }
  void clear() { Truncate(0); }

  void resize(std::size_t count) {
    Truncate(count);
    EnsureCapacity(count);
    while (size() < count) buffer_->Append();
  }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the argument may be an element.
  void resize(std::size_t count, T value) {
    Truncate(count);
    EnsureCapacity(count);
    while (size() < count) buffer_->Append(value);
  }

  friend bool operator==(const Vector& a, const Vector& b) { return std::ranges::equal(a, b); }

 private:
  // A collected object, followed in its slot by the elements.
  struct Buffer {
    static constexpr std::size_t GetHeaderBytes() {
      return internal::RoundUp(sizeof(Buffer), alignof(T));
    }

    static Ptr<Buffer> Create(std::size_t capacity) {
      namespace heap = internal::heap;
      static_assert(alignof(T) <= heap::kPageBytes, "alignof(T) must not exceed 32 KiB");
      constexpr heap::ObjectKind kKind = heap::GetObjectKind<T>();
      // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
      constexpr std::size_t kElementBytes = sizeof(T);
      if (capacity > heap::kArenaBytes / kElementBytes) {
        heap::ThrowOutOfMemory(std::min(capacity, SIZE_MAX / kElementBytes) * kElementBytes);
      }
      const auto layout =
          heap::ComputeSlotLayout(kKind, GetHeaderBytes() + (capacity * kElementBytes), alignof(T));
      Ptr<Buffer> result;
      void* const slot = heap::Allocate(heap::PtrAccess::GetPointer(result), layout);
      ::new (slot) Buffer{.size = 0, .capacity = capacity};
      if constexpr (kKind == heap::ObjectKind::kDestructible) {
        layout.GetDestructor(slot) = [](void* object) noexcept {
          auto* const buffer = static_cast<Buffer*>(object);
          std::destroy_n(buffer->elements(), buffer->size);
        };
      }
      return result;
    }

    T* elements() {
      return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(this) + GetHeaderBytes());
    }

    template <class... Args>
    T& Append(Args&&... args) {
      T* const element = std::construct_at(elements() + size, std::forward<Args>(args)...);
      ++size;
      return *element;
    }

    std::size_t size;
    std::size_t capacity;
  };

  T* GetCheckedElement(std::size_t index) const {
    if (index >= size()) [[unlikely]] {
      internal::Fatal("gc::Vector: index %td is out of range for a size of %zu",
                      static_cast<std::ptrdiff_t>(index), size());
    }
    return buffer_->elements() + index;
  }

  std::size_t GetCheckedIndex(const T* position) const {
    const std::size_t index = position - data();
    if (index > size()) internal::Fatal("gc::Vector: the iterator does not point into this vector");
    return index;
  }

  std::size_t ComputeGrownCapacity(std::size_t count) const {
    return std::max({count, 2 * capacity(), std::size_t{2}});
  }

  void EnsureCapacity(std::size_t count) {
    if (count > capacity()) reserve(ComputeGrownCapacity(count));
  }

  void MoveElementsTo(const Ptr<Buffer>& new_buffer) {
    for (T& element : *this) new_buffer->Append(std::move_if_noexcept(element));
    clear();
    buffer_ = new_buffer;
  }

  void Truncate(std::size_t count) {
    while (size() > count) std::destroy_at(buffer_->elements() + --buffer_->size);
  }

  Ptr<Buffer> buffer_;
};

template <class T>
inline constexpr bool kSkipDestructor<Vector<T>> = true;

}  // namespace weft::gc

#endif  // WEFT_GC_VECTOR_H_
