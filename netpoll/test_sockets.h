// Connected sockets for tests and benchmarks.
#ifndef WEFT_NETPOLL_TEST_SOCKETS_H_
#define WEFT_NETPOLL_TEST_SOCKETS_H_

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "weft/base/fatal.h"

namespace weft::internal {

// The two ends of a loopback TCP connection, in blocking mode.
struct TcpPair {
  TcpPair() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    WEFT_CHECK(bind(listener, name, size) == 0 && listen(listener, 1) == 0);
    WEFT_CHECK(getsockname(listener, name, &size) == 0 && connect(local, name, size) == 0);
    peer = accept(listener, nullptr, nullptr);
    close(listener);
    const int on = 1;
    for (const int fd : {local, peer}) {
      WEFT_CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
    }
  }
  TcpPair(const TcpPair&) = delete;
  TcpPair& operator=(const TcpPair&) = delete;
  ~TcpPair() {
    close(local);
    ClosePeer();
  }

  void ClosePeer() {
    if (peer >= 0) close(std::exchange(peer, -1));
  }

  int local = socket(AF_INET, SOCK_STREAM, 0);
  int peer = -1;
};

}  // namespace weft::internal

#endif  // WEFT_NETPOLL_TEST_SOCKETS_H_
