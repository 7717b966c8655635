// Reads and writes that do not block, on a descriptor that may be in blocking mode. The mode must
// not be changed, because other processes may share it. Calling poll first is not enough, because
// one of those processes may take the data or the buffer space before the transfer.
//
// On a pipe, a FIFO or a pseudo-terminal's slave, these fail with kWouldBlock instead of waiting.
// On a file they wait for the disk. On any other device they block unless it has O_NONBLOCK.

#ifndef WEFT_NET_INTERNAL_NONBLOCKING_IO_H_
#define WEFT_NET_INTERNAL_NONBLOCKING_IO_H_

#include <cstddef>
#include <span>

#include "weft/net/internal/io_result.h"

namespace weft::internal {

// Both return the number of bytes transferred. WriteNonblocking never raises SIGPIPE.
IoResult<std::size_t> ReadNonblocking(int fd, std::span<char> buffer);
IoResult<std::size_t> WriteNonblocking(int fd, std::span<const char> bytes);

// Each moves up to `size` bytes to a socket that has O_NONBLOCK, and returns their count.
IoResult<std::size_t> SendFileWithoutSigpipe(int socket_fd, int file_fd, std::size_t size);
IoResult<std::size_t> SpliceWithoutSigpipe(int socket_fd, int pipe_fd, std::size_t size);

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_NONBLOCKING_IO_H_
