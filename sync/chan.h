// Channels. They work between goroutines and plain threads, with or without a runtime alive.

#ifndef WEFT_SYNC_CHAN_H_
#define WEFT_SYNC_CHAN_H_

#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/platform.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/chan_core.h"
#include "weft/sync/internal/chan_operations.h"
#include "weft/sync/internal/chan_value.h"
#include "weft/sync/internal/ref_ptr.h"

namespace weft {

enum class SendResult { kSent, kFull, kClosed };

// The result of TryRecv: a value, or else the reason why there was none.
template <class T>
class Polled : public std::optional<T> {
 public:
  // Returns whether the channel is closed and drained, as opposed to open and empty.
  bool closed() const { return closed_; }

 private:
  template <class, bool, bool>
  friend class Chan;

  bool closed_ = false;
};

template <class T, bool kCanSend = true, bool kCanRecv = true>
class Chan;

// Go's `chan<- T` and `<-chan T`. A Chan<T> converts to either.
template <class T>
using SendChan = Chan<T, true, false>;
template <class T>
using RecvChan = Chan<T, false, true>;

namespace internal {
template <class T, bool kCanSend, bool kCanRecv>
ChanCore* GetChanCore(const Chan<T, kCanSend, kCanRecv>& chan);
}  // namespace internal

// A handle to a channel of T, which may be move-only. It is cheap to copy, and can be compared and
// hashed. The channel and its buffered values are destroyed with the last handle. A moved-from
// handle is nil.
//
// A move of T that throws in the middle of a send or receive ends the process.
template <class T, bool kCanSend, bool kCanRecv>
class Chan {
 public:
  using value_type = T;
  class iterator;

  // Creates an unbuffered channel, on which each send waits for a receive.
  Chan()
    requires(kCanSend && kCanRecv)
      : Chan(0) {}
  // Creates a channel that buffers up to `capacity` values. It is a fatal error if `capacity` is
  // negative or the buffer cannot be allocated.
  explicit Chan(std::size_t capacity)
    requires(kCanSend && kCanRecv)
      : core_(Core::Adopt(internal::ChanCore::Create(capacity, GetObjectType()))) {}

  // A default-constructed SendChan or RecvChan is nil.
  Chan()
    requires(kCanSend != kCanRecv)
  = default;
  template <bool kBothWays>
    requires(kBothWays && kCanSend != kCanRecv)
  Chan(Chan<T, kBothWays, kBothWays> chan)  // NOLINT(google-explicit-constructor): as in Go
      : core_(std::move(chan.core_)) {}

  // Returns the nil channel, which is never ready: Send and Recv wait forever, and Select skips it.
  static Chan Nil() { return Chan(Core()); }
  // Returns whether the channel is not nil.
  explicit operator bool() const { return core_.get() != nullptr; }

  // Waits for a receiver or for buffer space. It is a fatal error if the channel is closed before
  // or during the call.
  [[gnu::always_inline]] void Send(T&& value) const
    requires kCanSend
  {
    if (SendValue(core_.get(), value, nullptr) != Result::kCompleted) {
      internal::ReportSendOnClosed();
    }
  }
  [[gnu::always_inline]] void Send(const T& value) const
    requires kCanSend
  {
    Send(T(value));
  }

  // Fails with the context's status once the context has ended, even if the channel is ready. Fails
  // with FailedPrecondition if the channel is closed. A failed call does not move from `value`.
  absl::Status Send(const Context& context, T&& value) const
    requires kCanSend
  {
    const Result result = SendValue(core_.get(), value, internal::GetContextState(context));
    return result == Result::kCompleted ? absl::OkStatus()
                                        : MakeError(ChanDirection::kSend, result, context);
  }
  absl::Status Send(const Context& context, const T& value) const
    requires kCanSend
  {
    return Send(context, T(value));
  }
  // An rvalue of another type is copied, and the call does not compile if it cannot be.
  template <internal::MovedByConversion<T> V>
  absl::Status Send(const Context& context, V&& value) const
    requires kCanSend
  {
    return Send(context, internal::CopyForSend<T>(value));
  }

  // It never waits, and moves from `value` only if it returns kSent.
  [[nodiscard]] SendResult TrySend(T&& value) const
    requires kCanSend
  {
    internal::Payload payload = internal::MakeSendPayload(value);
    const Result result = TrySendOrRecv(core_.get(), ChanDirection::kSend, payload);
    if (result == Result::kCompleted) return SendResult::kSent;
    return result == Result::kClosed ? SendResult::kClosed : SendResult::kFull;
  }
  [[nodiscard]] SendResult TrySend(const T& value) const
    requires kCanSend
  {
    return TrySend(T(value));
  }
  // An rvalue of another type is copied, and the call does not compile if it cannot be.
  template <internal::MovedByConversion<T> V>
  [[nodiscard]] SendResult TrySend(V&& value) const
    requires kCanSend
  {
    return TrySend(internal::CopyForSend<T>(value));
  }

  // Waits for a value. Returns nullopt once the channel is closed and drained.
  [[gnu::always_inline]] std::optional<T> Recv() const
    requires kCanRecv
  {
    std::optional<T> value;
    RecvValue(core_.get(), value, nullptr);
    return value;
  }

  // Fails with the context's status once the context has ended, even if the channel is ready. Fails
  // with OutOfRange if the channel is closed and drained. A failed call receives no value.
  absl::StatusOr<T> Recv(const Context& context) const
    requires kCanRecv
  {
    std::optional<T> value;
    const Result result = RecvValue(core_.get(), value, internal::GetContextState(context));
    if (result == Result::kCompleted) return absl::StatusOr<T>(std::in_place, std::move(*value));
    // If T is Status, a constructor would treat the error as a value.
    absl::StatusOr<T> error;
    error.AssignStatus(MakeError(ChanDirection::kRecv, result, context));
    return error;
  }

  // Receives a value if one is available. It never waits.
  Polled<T> TryRecv() const
    requires kCanRecv
  {
    Polled<T> polled;
    std::optional<T>& value = polled;
    internal::Payload payload = internal::MakeRecvPayload(value);
    const Result result = TrySendOrRecv(core_.get(), ChanDirection::kRecv, payload);
    if (result == Result::kCompleted) internal::StoreReceivedWord(payload, value);
    polled.closed_ = result == Result::kClosed;
    return polled;
  }

  // Closes the channel for sending and wakes all its waiters. Buffered values can still be
  // received. Returns false if the channel was already closed. It is a fatal error to close the nil
  // channel.
  bool Close() const
    requires kCanSend
  {
    return CloseChan(core_.get());
  }

  // Returns the number of values in the buffer.
  std::size_t size() const { return GetChanSize(core_.get()); }
  std::size_t capacity() const { return *this ? core_->capacity() : 0; }

  // `for (T& value : chan)` receives until the channel is closed and drained. It receives only at
  // the start of an iteration, so leaving the loop loses no value.
  [[gnu::always_inline]] iterator begin() const
    requires kCanRecv
  {
    return iterator(core_.get());
  }
  std::default_sentinel_t end() const
    requires kCanRecv
  {
    return {};
  }

  template <bool kOtherCanSend, bool kOtherCanRecv>
  bool operator==(const Chan<T, kOtherCanSend, kOtherCanRecv>& other) const {
    return core_.get() == other.core_.get();
  }

  template <class H>
  friend H AbslHashValue(H hash, const Chan& chan) {
    return H::combine(std::move(hash), chan.core_.get());
  }

 private:
  using Core = internal::RefPtr<internal::ChanCore>;
  using Result = internal::ChanResult;
  using ChanDirection = internal::ChanDirection;

  template <class, bool, bool>
  friend class Chan;
  friend internal::ChanCore* internal::GetChanCore<>(const Chan& chan);

  explicit Chan(Core core) : core_(std::move(core)) {}

  // T may be incomplete until a channel is created, so that a T can hold a Chan<T>.
  static const internal::ObjectType* GetObjectType() {
    static_assert(std::is_object_v<T> && !std::is_const_v<T> && std::is_move_constructible_v<T>,
                  "a channel's values are movable objects; for a signal use Chan<std::monostate>");
    if constexpr (internal::kIsWord<T>) {
      return nullptr;
    } else {
      return &internal::kObjectType<T>;
    }
  }

  static absl::Status MakeError(ChanDirection direction, Result result, const Context& context) {
    return result == Result::kClosed ? MakeClosedError(direction) : context.status();
  }

  Core core_;
};

// An input iterator, valid while a handle to its channel exists. It receives when it is next
// compared or read, not when it is advanced, so std::views::take receives no more than it yields.
template <class T, bool kCanSend, bool kCanRecv>
class Chan<T, kCanSend, kCanRecv>::iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;
  using iterator_concept = std::input_iterator_tag;

  [[gnu::always_inline]] T& operator*() const { return *ReceiveIfEmpty(); }
  T* operator->() const { return std::addressof(*ReceiveIfEmpty()); }
  [[gnu::always_inline]] bool operator==(std::default_sentinel_t /*end*/) const {
    return !ReceiveIfEmpty().has_value();
  }
  [[gnu::always_inline]] iterator& operator++() {
    ReceiveIfEmpty().reset();
    return *this;
  }
  void operator++(int) { ++*this; }

 private:
  friend class Chan;

  explicit iterator(internal::ChanCore* core) : core_(core) {}

  [[gnu::always_inline]] std::optional<T>& ReceiveIfEmpty() const {
    if (!value_.has_value()) RecvValue(core_, value_, nullptr);
    return value_;
  }

  internal::ChanCore* core_;
  mutable std::optional<T> value_;
};

template <class T, bool kCanSend, bool kCanRecv>
internal::ChanCore* internal::GetChanCore(const Chan<T, kCanSend, kCanRecv>& chan) {
  return chan.core_.get();
}

}  // namespace weft

template <class T, bool kCanSend, bool kCanRecv>
struct std::hash<weft::Chan<T, kCanSend, kCanRecv>> {
  std::size_t operator()(const weft::Chan<T, kCanSend, kCanRecv>& chan) const noexcept {
    return std::hash<const void*>()(weft::internal::GetChanCore(chan));
  }
};

#endif  // WEFT_SYNC_CHAN_H_
