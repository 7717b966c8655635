#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "weft/net/conn.h"
#include "weft/net/internal/fd_wait.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/resolver.h"
#include "weft/net/internal/socket.h"

namespace weft::internal {
namespace {

// The time after which the next address is tried as well, as RFC 8305 section 5 recommends.
constexpr Nanos kConnectionAttemptDelay = 250 * kMillisecond;

// No event reports that a Unix listener's backlog has space again, so Dial polls.
constexpr Nanos kBacklogRetryPeriod = 2 * kMillisecond;

using DialResult = IoResult<std::shared_ptr<Socket>>;

DialResult OpenSocketFor(const Network& network, const SocketAddress& address) {
  return Socket::OpenDescriptor(network, address.family()).transform([&](int fd) {
    return std::make_shared<Socket>(fd, network, SocketAddress(), address);
  });
}

// Starts or continues the connection, and returns whether it is established. Calling connect again
// on a non-blocking socket reports the progress of the first call.
IoResult<bool> TryConnect(Socket& socket, const SocketAddress& address) {
  const auto call_connect = [&] {
    return RunNonblockingSyscall<void>(
        [&] { return connect(socket.fd(), &address.generic, address.size); });
  };
  IoResult<> result = call_connect();
  // A loopback connection is usually complete by now.
  if (HasError(result, IoError{EINPROGRESS})) result = call_connect();
  if (HasError(result, IoError{EALREADY})) return false;
  if (!result && result.error() != IoError{EISCONN}) return std::unexpected(result.error());
  socket.set_local(GetLocalAddress(socket.fd()));
  // If no socket listens on a local port, the kernel may choose that port as the source port and
  // connect the socket to itself.
  if (socket.network().is_tcp() && socket.local() == address) return ErrnoError(ECONNREFUSED);
  return true;
}

IoResult<> WaitUntilConnected(Socket& socket, const Context& context,
                              const SocketAddress& address) {
  Endpoint::IoLock lock(socket, IoMode::kWrite, GetContextState(context));
  return lock.RetryUntilDone([&]() -> IoResult<> {
    const IoResult<bool> is_connected = TryConnect(socket, address);
    // EAGAIN means that the backlog of a Unix listener is full.
    if (HasError(is_connected, IoError{EAGAIN})) return lock.SleepBeforeRetry(kBacklogRetryPeriod);
    if (is_connected.value_or(false)) return {};
    return std::unexpected(is_connected.error_or(IoError::kWouldBlock));
  });
}

DialResult DialAddress(const Context& context, const Network& network,
                       const SocketAddress& address) {
  DialResult socket = OpenSocketFor(network, address);
  if (!socket) return socket;
  const IoResult<> connected = WaitUntilConnected(**socket, context, address);
  if (connected) return socket;
  std::ignore = (*socket)->Close();
  return std::unexpected(connected.error());
}

// Alternates the families, beginning with that of the first address (RFC 8305 section 4).
std::vector<SocketAddress> InterleaveFamilies(std::vector<SocketAddress> addresses) {
  for (auto next = addresses.begin() + 1; next != addresses.end(); ++next) {
    const auto other_family = std::find_if(next, addresses.end(), [&](const auto& address) {
      return address.family() != next[-1].family();
    });
    if (other_family == addresses.end()) break;
    std::rotate(next, other_family, other_family + 1);
  }
  return addresses;
}

// Connects to several addresses with staggered starts, and keeps the first connection that is
// established. It starts no goroutine, so it also works without a runtime.
class ConnectionRace {
 public:
  ConnectionRace(const Network& network, std::vector<SocketAddress> addresses)
      : network_(network), addresses_(InterleaveFamilies(std::move(addresses))) {}
  ConnectionRace(const ConnectionRace&) = delete;
  ConnectionRace& operator=(const ConnectionRace&) = delete;
  ~ConnectionRace() {
    for (const DialResult& attempt : attempts_) {
      if (attempt && *attempt != nullptr) std::ignore = (*attempt)->Close();
    }
  }

  DialResult Run(const Context& context) {
    while (!context.done()) {
      const bool has_next_address = attempts_.size() < addresses_.size();
      if (has_next_address && RuntimeNow() >= next_start_time_) {
        StartNextAttempt();
        if (ContinueAttempt(attempts_.size() - 1)) return std::move(attempts_.back());
        continue;
      }
      if (!has_next_address && std::ranges::none_of(attempts_, &DialResult::has_value)) {
        return std::unexpected(SelectError());
      }
      const IoResult<int> ready_count =
          WaitForDescriptors(context, poll_entries_, has_next_address ? next_start_time_ : kNever);
      if (HasError(ready_count, IoError::kDeadlineExceeded)) continue;
      if (!ready_count) return std::unexpected(ready_count.error());
      for (std::size_t index = 0; index < attempts_.size(); ++index) {
        if (poll_entries_[index].revents != 0 && ContinueAttempt(index)) {
          return std::move(attempts_[index]);
        }
      }
    }
    return std::unexpected(IoError::kContextEnded);
  }

 private:
  void StartNextAttempt() {
    const DialResult& attempt =
        attempts_.emplace_back(OpenSocketFor(network_, addresses_[attempts_.size()]));
    poll_entries_.push_back(
        {.fd = attempt ? (*attempt)->fd() : -1, .events = POLLOUT, .revents = 0});
    if (attempt) next_start_time_ = RuntimeNow() + kConnectionAttemptDelay;
  }

  // Returns whether the attempt has connected. After a failure, the next one starts at once.
  bool ContinueAttempt(std::size_t index) {
    DialResult& attempt = attempts_[index];
    if (!attempt) return false;
    const IoResult<bool> is_connected = TryConnect(**attempt, addresses_[index]);
    if (is_connected) return *is_connected;
    std::ignore = (*attempt)->Close();
    attempt = std::unexpected(is_connected.error());
    poll_entries_[index].fd = -1;
    next_start_time_ = 0;
    return false;
  }

  // The error of the most preferred address whose family this host can use is the most informative.
  IoError SelectError() const {
    const auto usable = std::ranges::find_if(attempts_, [](const DialResult& attempt) {
      return attempt.error() != IoError{EAFNOSUPPORT} && attempt.error() != IoError{EADDRNOTAVAIL};
    });
    return (usable != attempts_.end() ? *usable : attempts_.back()).error();
  }

  const Network network_;
  const std::vector<SocketAddress> addresses_;
  // These have one element for each address that has been tried.
  std::vector<DialResult> attempts_;
  std::vector<pollfd> poll_entries_;
  Nanos next_start_time_ = 0;
};

}  // namespace
}  // namespace weft::internal

namespace weft::net {

absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address) {
  return Dial(Context::Background(), network, address);
}

absl::StatusOr<Conn> Dial(const Context& context, std::string_view network,
                          std::string_view address) {
  const auto annotate = [&](const absl::Status& status) {
    return internal::AnnotateWithAddress("dial", network, address, status);
  };
  const auto parsed_network = internal::ParseNetwork(network);
  if (!parsed_network.ok()) return annotate(parsed_network.status());
  auto candidates = ResolveAddress(context, *parsed_network, address, internal::ResolveMode::kDial);
  if (!candidates.ok()) return annotate(candidates.status());

  internal::DialResult socket =
      candidates->size() == 1
          ? internal::DialAddress(context, *parsed_network, candidates->front())
          : internal::ConnectionRace(*parsed_network, *std::move(candidates)).Run(context);
  if (socket) return Conn(*std::move(socket));
  return ToStatus(socket.error(), absl::StrCat("dial ", network, " ", address), context);
}

}  // namespace weft::net
