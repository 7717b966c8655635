// Linked lists whose links are members of the elements, so that no operation allocates. Neither
// list owns its elements or is thread-safe.

#ifndef WEFT_BASE_INTRUSIVE_LIST_H_
#define WEFT_BASE_INTRUSIVE_LIST_H_

#include <cstddef>
#include <utility>

#include "weft/base/platform.h"

namespace weft::internal {

// Iterates by calling `Next()(element)`. The current element must not be unlinked.
template <class T, class Next>
struct IntrusiveIterator {
  T& operator*() const { return *element; }
  IntrusiveIterator& operator++() {
    element = Next()(*element);
    return *this;
  }
  bool operator==(const IntrusiveIterator&) const = default;

  T* element = nullptr;
};

// A singly linked list, for use as a queue or a stack. `kNext` is a pointer to the link, a member
// of T or of a base class of T.
template <class T, auto kNext>
class IntrusiveQueue {
 public:
  bool empty() const { return first_ == nullptr; }
  std::size_t size() const { return size_; }
  T* front() const { return first_; }

  auto begin() const { return IntrusiveIterator<T, GetNext>{first_}; }
  auto end() const { return IntrusiveIterator<T, GetNext>{}; }

  void PushBack(T& element) {
    element.*kNext = nullptr;
    Link(&element, &element, 1);
  }

  void PushFront(T& element) {
    if (empty()) last_ = &element;
    element.*kNext = std::exchange(first_, &element);
    ++size_;
  }

  // Returns null if the queue is empty.
  T* PopFront() {
    T* const element = first_;
    if (element != nullptr) {
      first_ = GetNext()(*element);
      --size_;
    }
    return element;
  }

  // Moves every element of `other` to the back of this queue, in constant time.
  void Append(IntrusiveQueue& other) {
    if (!other.empty()) Link(other.first_, other.last_, other.size_);
    other = {};
  }

 private:
  struct GetNext {
    T* operator()(const T& element) const { return static_cast<T*>(element.*kNext); }
  };

  void Link(T* first, T* last, std::size_t count) {
    if (empty()) {
      first_ = first;
    } else {
      last_->*kNext = first;
    }
    last_ = last;
    size_ += count;
  }

  T* first_ = nullptr;
  T* last_ = nullptr;  // Meaningless while the queue is empty.
  std::size_t size_ = 0;
};

// The links of one element of an IntrusiveList. It is trivial, so that a record on a hot path need
// not initialize it; initialize it with `{}` if Contains or Remove may precede the first insertion.
template <class T>
struct IntrusiveListNode {
  T* next;      // Null for the last element.
  T* previous;  // The last element for the first one; null while the element is not in a list.
};

// A doubly linked list with constant-time removal of any element. It is one pointer in size.
template <class T, IntrusiveListNode<T> T::* kNode>
class IntrusiveList {
 public:
  bool empty() const { return first_ == nullptr; }
  T* front() const { return first_; }

  auto begin() const { return IntrusiveIterator<T, GetNext>{first_}; }
  auto end() const { return IntrusiveIterator<T, GetNext>{}; }

  // Returns the element after `element`, or null.
  static T* Next(const T& element) { return (element.*kNode).next; }

  // Returns whether `element` is in any list that uses the same node.
  static bool Contains(const T& element) { return (element.*kNode).previous != nullptr; }

  WEFT_ALWAYS_INLINE void PushBack(T& element) {
    (element.*kNode).next = nullptr;
    if (first_ == nullptr) {
      first_ = (element.*kNode).previous = &element;
      return;
    }
    T* const last = std::exchange((first_->*kNode).previous, &element);
    (last->*kNode).next = &element;
    (element.*kNode).previous = last;
  }

  void PushFront(T& element) {
    (element.*kNode).next = first_;
    (element.*kNode).previous =
        first_ == nullptr ? &element : std::exchange((first_->*kNode).previous, &element);
    first_ = &element;
  }

  // Returns null if the list is empty.
  WEFT_ALWAYS_INLINE T* PopFront() {
    T* const element = first_;
    if (element == nullptr) return nullptr;
    first_ = (element->*kNode).next;
    if (first_ != nullptr) (first_->*kNode).previous = (element->*kNode).previous;
    (element->*kNode).previous = nullptr;
    return element;
  }

  // Does nothing if `element` is not in a list.
  void Remove(T& element) {
    IntrusiveListNode<T>& node = element.*kNode;
    if (node.previous == nullptr) return;
    ((node.next != nullptr ? node.next : first_)->*kNode).previous = node.previous;
    (&element == first_ ? first_ : (node.previous->*kNode).next) = node.next;
    node.previous = nullptr;
  }

 private:
  struct GetNext {
    T* operator()(const T& element) const { return Next(element); }
  };

  T* first_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_INTRUSIVE_LIST_H_
