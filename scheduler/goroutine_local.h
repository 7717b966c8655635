#ifndef WEFT_SCHEDULER_GOROUTINE_LOCAL_H_
#define WEFT_SCHEDULER_GOROUTINE_LOCAL_H_

#include <cstdint>
#include <memory>
#include <utility>

namespace weft {
namespace internal {

struct Goroutine;

// The untyped part of GoroutineLocal and InheritedLocal.
class LocalKey {
 public:
  LocalKey();
  LocalKey(const LocalKey&) = delete;
  LocalKey& operator=(const LocalKey&) = delete;
  ~LocalKey();

  // Returns the value of the calling goroutine or plain thread, or null.
  void* FindValue() const;
  void AddValue(void* value, void (*destroy)(void*)) const;

  const void* FindInheritedValue() const;
  // `goroutine` is the caller or cannot run meanwhile. It is async-signal-safe.
  const void* FindInheritedValue(const Goroutine& goroutine) const;
  void SetInheritedValue(std::shared_ptr<const void> value) const;

 private:
  const std::uint64_t key_;
};

}  // namespace internal

// The goroutine's equivalent of thread_local. Each goroutine, and each plain thread, gets its own
// value-initialized T on first use. When it ends, its values are destroyed, newest first.
//
// The values of a GoroutineLocal that has been destroyed may be destroyed during the first use of
// another, so that they do not accumulate. Creating or destroying a GoroutineLocal takes a lock
// that goroutines can hold.
template <class T>
class GoroutineLocal {
 public:
  T& operator*() { return *operator->(); }

  T* operator->() {
    void* value = key_.FindValue();
    if (value == nullptr) [[unlikely]] {
      value = new T();
      key_.AddValue(value, [](void* erased) { delete static_cast<T*>(erased); });
    }
    return static_cast<T*>(value);
  }

 private:
  internal::LocalKey key_;
};

// A goroutine-local value that children inherit, for request context such as a trace id. A
// goroutine starts with the value that its parent had when it was started; the parent may be a
// plain thread. Values are immutable and shared, so inheritance copies nothing, and Set affects
// only the caller and the goroutines that it starts afterwards. The last goroutine that has a value
// destroys it.
template <class T>
class InheritedLocal {
 public:
  // `default_value` is seen wherever no value has been set.
  explicit InheritedLocal(T default_value = T()) : default_value_(std::move(default_value)) {}

  // The result is valid until the caller's next Set.
  const T& operator*() const { return *operator->(); }
  const T* operator->() const {
    const void* value = key_.FindInheritedValue();
    return value == nullptr ? std::addressof(default_value_) : static_cast<const T*>(value);
  }

  void Set(T value) const { key_.SetInheritedValue(std::make_shared<const T>(std::move(value))); }

 private:
  internal::LocalKey key_;
  const T default_value_;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_GOROUTINE_LOCAL_H_
