// Runs many sends and receives in one system call, if the kernel allows it.
#ifndef WEFT_NETPOLL_IO_BATCH_H_
#define WEFT_NETPOLL_IO_BATCH_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft {

// One send(2) or recv(2) on a socket. It never blocks, regardless of the socket's mode, and never
// raises SIGPIPE.
struct Transfer {
  enum class Kind : std::uint8_t { kSend, kReceive };

  static Transfer Send(int fd, const void* data, std::size_t size) {
    return {.kind = Kind::kSend, .fd = fd, .data = const_cast<void*>(data), .size = size};
  }
  static Transfer Receive(int fd, void* data, std::size_t size) {
    return {.kind = Kind::kReceive, .fd = fd, .data = data, .size = size};
  }

  // Makes the system call immediately, without a batch. It preserves errno.
  void Run();

  Kind kind = Kind::kSend;
  int fd = -1;
  void* data = nullptr;
  std::size_t size = 0;
  ssize_t result = 0;  // The byte count, or a negated errno value such as -EAGAIN.
};

// One thread at a time may use a batch. It may move between threads.
class IoBatch {
 public:
  virtual ~IoBatch() = default;

  // Returns false if Run makes one system call for each transfer, so that batching gains nothing.
  virtual bool batches() const = 0;

  // Runs the transfers in order and sets each one's result. Nothing is left pending in the kernel.
  // It preserves errno, never calls malloc and bypasses libc wrappers.
  virtual void Run(std::span<Transfer* const> transfers) = 0;
};

}  // namespace weft

#endif  // WEFT_NETPOLL_IO_BATCH_H_
