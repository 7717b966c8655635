// The part of net::Copy that moves bytes between descriptors without copying them to user space.

#ifndef WEFT_NET_INTERNAL_KERNEL_COPIER_H_
#define WEFT_NET_INTERNAL_KERNEL_COPIER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::internal {

class KernelCopier {
 public:
  KernelCopier(const Context& context, net::OutputStream& destination, net::InputStream& source)
      : context_(context), destination_(destination), source_(source) {}
  KernelCopier(const KernelCopier&) = delete;
  KernelCopier& operator=(const KernelCopier&) = delete;
  ~KernelCopier();

  // Copies the bytes that the source has now, and adds their count to `total_size`. It copies
  // nothing if the streams or the kernel do not support that. It waits only for the destination:
  // the caller's next Read waits for the source, detects its end, and passes TCP's urgent mark,
  // at which splice stops.
  absl::Status CopyAvailable(std::size_t& total_size);

 private:
  enum class Method : std::uint8_t { kUndecided, kNone, kSendFile, kSplice };

  Method SelectMethod(int destination_fd, int source_fd);
  absl::Status SendFile(Endpoint& destination, Endpoint& source, std::size_t& total_size);
  absl::Status Splice(Endpoint& destination, Endpoint& source, std::size_t& total_size);

  const Context& context_;
  net::OutputStream& destination_;
  net::InputStream& source_;
  Method method_ = Method::kUndecided;
  std::array<int, 2> pipe_fds_ = {-1, -1};  // For kSplice. The pipe is empty between calls.
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_KERNEL_COPIER_H_
