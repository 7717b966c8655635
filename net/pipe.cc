#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/net/conn.h"
#include "weft/net/internal/endpoint.h"
#include "weft/net/internal/io_result.h"
#include "weft/netpoll/poll_event.h"

namespace weft::internal {
namespace {

// The buffer of one direction of a pipe. The IoLocks limit it to one reader and one writer at a
// time. Each release store of a count pairs with the other side's acquire load.
class PipeBuffer {
 public:
  IoResult<std::size_t> Read(std::span<char> buffer) {
    if (is_read_closed_.load(std::memory_order_relaxed)) return 0;
    const std::size_t write_count = write_count_.load(std::memory_order_acquire);
    const std::size_t read_count = read_count_.load(std::memory_order_relaxed);
    const std::size_t size = std::min((write_count & ~kWriteClosedBit) - read_count, buffer.size());
    if (size == 0) {
      if ((write_count & kWriteClosedBit) != 0) return 0;
      return std::unexpected(IoError::kWouldBlock);
    }
    const std::size_t size_before_wrap = std::min(size, kCapacity - (read_count % kCapacity));
    std::memcpy(buffer.data(), &bytes_[read_count % kCapacity], size_before_wrap);
    std::memcpy(buffer.data() + size_before_wrap, bytes_.get(), size - size_before_wrap);
    read_count_.store(read_count + size, std::memory_order_release);
    return size;
  }

  IoResult<std::size_t> Write(std::span<const iovec> parts) {
    std::size_t old_count = write_count_.load(std::memory_order_relaxed);
    if (is_read_closed_.load(std::memory_order_relaxed) || (old_count & kWriteClosedBit) != 0) {
      return ErrnoError(EPIPE);
    }
    const std::size_t max_count = read_count_.load(std::memory_order_acquire) + kCapacity;
    std::size_t new_count = old_count;
    for (const iovec& part : parts) {
      if (part.iov_len == 0) continue;
      if (old_count == max_count) return std::unexpected(IoError::kWouldBlock);
      const auto* data = static_cast<const char*>(part.iov_base);
      const std::size_t size = std::min(part.iov_len, max_count - new_count);
      const std::size_t size_before_wrap = std::min(size, kCapacity - (new_count % kCapacity));
      std::memcpy(&bytes_[new_count % kCapacity], data, size_before_wrap);
      std::memcpy(bytes_.get(), data + size_before_wrap, size - size_before_wrap);
      new_count += size;
    }
    // This fails only if CloseWrite has set kWriteClosedBit.
    if (!write_count_.compare_exchange_strong(old_count, new_count, std::memory_order_release)) {
      return ErrnoError(EPIPE);
    }
    return new_count - old_count;
  }

  void CloseRead() { is_read_closed_.store(true, std::memory_order_relaxed); }
  void CloseWrite() { write_count_.fetch_or(kWriteClosedBit, std::memory_order_release); }

 private:
  // The default capacity of a Linux pipe.
  static constexpr std::size_t kCapacity = 64 << 10;
  // This bit is part of `write_count_`, so that no write succeeds after the reader has seen the end
  // of the stream.
  static constexpr std::size_t kWriteClosedBit = std::size_t{1} << 63;

  const std::unique_ptr<char[]> bytes_ = std::make_unique_for_overwrite<char[]>(kCapacity);
  // The total numbers of bytes written and read.
  Atomic<std::size_t> write_count_{0};
  Atomic<std::size_t> read_count_{0};
  Atomic<bool> is_read_closed_{false};
};

class PipeEndpoint final : public Endpoint {
 public:
  explicit PipeEndpoint(PipeEndpoint* peer) : peer_(peer) {}

  IoResult<std::size_t> Receive(std::span<char> buffer) override {
    const IoResult<std::size_t> size = receive_buffer_.Read(buffer);
    if (size.value_or(0) > 0) peer_->NotifyReady(PollEvent::kWritable);
    return size;
  }

  IoResult<std::size_t> Send(std::span<const iovec> parts) override {
    const IoResult<std::size_t> size = peer_->receive_buffer_.Write(parts);
    if (size.value_or(0) > 0) peer_->NotifyReady(PollEvent::kReadable);
    return size;
  }

  IoResult<> Shutdown(IoMode mode) override {
    mode == IoMode::kRead ? receive_buffer_.CloseRead() : peer_->receive_buffer_.CloseWrite();
    for (PipeEndpoint* endpoint : {this, peer_}) {
      endpoint->NotifyReady(PollEvent::kReadable | PollEvent::kWritable);
    }
    return {};
  }

  int fd() const override { return -1; }
  std::string local_address() const override { return GetDescription(); }
  std::string remote_address() const override { return GetDescription(); }

 private:
  IoResult<> ReleaseResources() override {
    return Shutdown(IoMode::kRead).and_then([this] { return Shutdown(IoMode::kWrite); });
  }

  std::string GetDescription() const override { return "pipe"; }

  PipeEndpoint* const peer_;
  PipeBuffer receive_buffer_;
};

// Both endpoints live until both Conns are destroyed, so each can always access its peer.
struct PipeEndpointPair {
  PipeEndpoint first{&second};
  PipeEndpoint second{&first};
};

}  // namespace
}  // namespace weft::internal

namespace weft::net {

std::pair<Conn, Conn> Pipe() {
  using EndpointPointer = std::shared_ptr<internal::Endpoint>;
  const auto pair = std::make_shared<internal::PipeEndpointPair>();
  return {Conn(EndpointPointer(pair, &pair->first)), Conn(EndpointPointer(pair, &pair->second))};
}

}  // namespace weft::net
