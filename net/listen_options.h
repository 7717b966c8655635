#ifndef WEFT_NET_LISTEN_OPTIONS_H_
#define WEFT_NET_LISTEN_OPTIONS_H_

#include <functional>

#include "absl/status/status.h"

namespace weft::net {

// The settings of Listen and ListenPacket that must be made before the socket is bound.
struct ListenOptions {
  // Sets SO_REUSEPORT, so that several sockets of one user can bind to the same address. The kernel
  // distributes connections or datagrams among them. It is invalid for the Unix networks.
  bool reuse_port = false;

  // The maximum number of connections that wait for Accept. The value 0 selects the kernel's limit,
  // net.core.somaxconn. ListenPacket ignores it.
  int backlog = 0;

  // Called with the descriptor just before bind(2), to set any other option. An error is returned
  // to the caller. It must not close the descriptor.
  std::function<absl::Status(int fd)> configure_socket = nullptr;
};

}  // namespace weft::net

#endif  // WEFT_NET_LISTEN_OPTIONS_H_
