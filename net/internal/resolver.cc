// getaddrinfo cannot be interrupted, and may take many seconds. A goroutine that called it would
// keep a runtime from ending, so a detached thread makes the call. A caller whose context ends
// returns without waiting for that thread. Callers with the same query share one lookup, so a name
// whose server does not answer occupies only one thread.

#include "weft/net/internal/resolver.h"

#include <netdb.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <compare>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/chan.h"

namespace weft::internal {
namespace {

using LookupResult = absl::StatusOr<std::vector<SocketAddress>>;

// A lookup uses a thread and a few descriptors, even after its caller has returned.
constexpr std::size_t kMaxConcurrentLookups = 128;

// Returns a channel that holds one value for each lookup in progress.
const Chan<bool>& GetLookupSemaphore() {
  static const auto* const kSemaphore = new Chan<bool>(kMaxConcurrentLookups);
  return *kSemaphore;
}

struct LookupQuery {
  auto operator<=>(const LookupQuery&) const = default;

  std::string host;
  std::string service;
  int family;
  int socket_type;
  pid_t process_id = getpid();  // A forked child does not have its parent's lookup threads.
};

struct Lookup {
  explicit Lookup(LookupQuery lookup_query) : query(std::move(lookup_query)) {}

  const LookupQuery query;
  LookupResult result;  // Constant once `done` is closed.
  const Chan<bool> done;
};

// The lookups in progress. Results are not cached.
class LookupTable {
 public:
  static LookupTable& Get() {
    static absl::NoDestructor<LookupTable> table;
    return *table;
  }

  // Returns null if no lookup of `query` is in progress.
  std::shared_ptr<Lookup> Find(const LookupQuery& query) {
    const std::lock_guard lock(mutex_);
    const auto entry = lookups_.find(query);
    return entry == lookups_.end() ? nullptr : entry->second;
  }

  // Adds `lookup` and returns it, or returns the one in progress that has the same query.
  std::shared_ptr<Lookup> FindOrInsert(const std::shared_ptr<Lookup>& lookup) {
    const std::lock_guard lock(mutex_);
    return lookups_.try_emplace(lookup->query, lookup).first->second;
  }

  // Removes `lookup`, and wakes its callers.
  void Finish(Lookup& lookup, LookupResult result) {
    {
      const std::lock_guard lock(mutex_);
      lookups_.erase(lookup.query);
    }
    lookup.result = std::move(result);
    lookup.done.Close();
  }

 private:
  std::mutex mutex_;
  std::map<LookupQuery, std::shared_ptr<Lookup>> lookups_;
};

absl::Status GaiErrorToStatus(int error) {
  if (error == EAI_SYSTEM) return absl::ErrnoToStatus(errno, "lookup");
  const std::string message = absl::StrCat("lookup: ", gai_strerror(error));
  if (error == EAI_AGAIN || error == EAI_FAIL) return absl::UnavailableError(message);
  if (error == EAI_MEMORY) return absl::ResourceExhaustedError(message);
  return absl::NotFoundError(message);
}

LookupResult CallGetaddrinfo(const LookupQuery& query) {
  addrinfo hints{};
  hints.ai_family = query.family;
  hints.ai_socktype = query.socket_type;
  addrinfo* results = nullptr;
  if (const int error = getaddrinfo(query.host.c_str(), query.service.c_str(), &hints, &results)) {
    return GaiErrorToStatus(error);
  }
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = results; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.size = entry->ai_addrlen;
    std::memcpy(&address.generic, entry->ai_addr, address.size);
  }
  freeaddrinfo(results);
  // Sending a datagram to the wrong address reports no error, so Dial cannot fall back to the next
  // one. It must prefer the same address as ListenPacket.
  const auto first_ipv4 = std::ranges::find(addresses, AF_INET, &SocketAddress::family);
  if (query.socket_type == SOCK_DGRAM && first_ipv4 != addresses.end()) {
    std::rotate(addresses.begin(), first_ipv4, first_ipv4 + 1);
  }
  return addresses;
}

void* RunLookupThread(void* argument) {
  const std::unique_ptr<std::shared_ptr<Lookup>> reference(
      static_cast<std::shared_ptr<Lookup>*>(argument));
  Lookup& lookup = **reference;
  LookupTable::Get().Finish(lookup, CallGetaddrinfo(lookup.query));
  GetLookupSemaphore().Recv();
  return nullptr;
}

// Returns whether the thread has started. If not, `lookup` has finished with an error.
bool StartLookupThread(const std::shared_ptr<Lookup>& lookup) {
  auto* const reference = new std::shared_ptr<Lookup>(lookup);
  pthread_t thread{};
  if (const int error = pthread_create(&thread, nullptr, &RunLookupThread, reference)) {
    delete reference;
    LookupTable::Get().Finish(*lookup,
                              absl::ErrnoToStatus(error, "cannot start a thread for the lookup"));
    return false;
  }
  pthread_detach(thread);
  return true;
}

LookupResult LookUpOnThread(const Context& context, const Network& network, HostPort host_port) {
  CheckNotSimulated("the resolver");
  LookupQuery query = {.host = std::move(host_port.host),
                       .service = std::move(host_port.service),
                       .family = network.family,
                       .socket_type = network.type};
  std::shared_ptr<Lookup> lookup = LookupTable::Get().Find(query);
  if (lookup == nullptr) {
    if (absl::Status status = GetLookupSemaphore().Send(context, true); !status.ok()) return status;
    const auto new_lookup = std::make_shared<Lookup>(std::move(query));
    lookup = LookupTable::Get().FindOrInsert(new_lookup);
    if (lookup != new_lookup || !StartLookupThread(lookup)) GetLookupSemaphore().Recv();
  }
  // OutOfRange means that the channel is closed.
  const absl::Status status = lookup->done.Recv(context).status();
  return absl::IsOutOfRange(status) ? lookup->result : status;
}

LookupResult ResolveHost(const Context& context, const Network& network, HostPort host_port) {
  if (const std::optional<SocketAddress> literal =
          SocketAddress::FromIpLiteral(host_port.host, host_port.port.value_or(0))) {
    if (network.family != AF_UNSPEC && network.family != literal->family()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the host is an IPv", literal->family() == AF_INET ? 4 : 6,
                       " address, but the network uses the other IP version"));
    }
    if (host_port.port.has_value()) return std::vector{*literal};
  } else if (absl::StrContains(host_port.host, ':') ||
             host_port.host.find_first_not_of("0123456789.") == std::string::npos) {
    return absl::InvalidArgumentError("the host is not a valid IP address");
  }
  return LookUpOnThread(context, network, std::move(host_port));
}

}  // namespace

LookupResult ResolveAddress(const Context& context, const Network& network,
                            std::string_view address, ResolveMode mode) {
  if (network.family == AF_UNIX) {
    const absl::StatusOr<SocketAddress> path = SocketAddress::FromUnixPath(address);
    if (!path.ok()) return path.status();
    return std::vector{*path};
  }
  absl::StatusOr<HostPort> host_port = SplitHostPort(address);
  if (!host_port.ok()) return host_port.status();
  if (host_port->host.empty() && mode == ResolveMode::kListen) {
    host_port->host = network.family == AF_INET ? "0.0.0.0" : "::";
  } else if (host_port->host.empty()) {
    host_port->host = network.family == AF_INET6 ? "::1" : "127.0.0.1";
  }
  LookupResult addresses = ResolveHost(context, network, *std::move(host_port));
  // A listener on [::] also accepts IPv4, and the loopback interface may have no IPv6 address.
  if (addresses.ok() && mode == ResolveMode::kDial && network.family == AF_UNSPEC &&
      addresses->front().family() == AF_INET6 && addresses->front().is_wildcard()) {
    addresses->push_back(
        *SocketAddress::FromIpLiteral("127.0.0.1", ntohs(addresses->front().ipv6.sin6_port)));
  }
  return addresses;
}

absl::Status AnnotateWithAddress(std::string_view operation, std::string_view network,
                                 std::string_view address, const absl::Status& status) {
  return {status.code(),
          absl::StrCat(operation, " ", network, " ", address, ": ", status.message())};
}

}  // namespace weft::internal
