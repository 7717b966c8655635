#ifndef WEFT_NET_INTERNAL_RESOLVER_H_
#define WEFT_NET_INTERNAL_RESOLVER_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/net/internal/address.h"
#include "weft/sync/context.h"

namespace weft::internal {

// An empty host resolves to the wildcard address for kListen, and to loopback for kDial.
enum class ResolveMode : bool { kListen, kDial };

// Returns at least one socket address for `address`, in order of preference. It waits only for a
// host or service name, which another thread looks up. Its errors do not contain `address`.
absl::StatusOr<std::vector<SocketAddress>> ResolveAddress(const Context& context,
                                                          const Network& network,
                                                          std::string_view address,
                                                          ResolveMode mode);

// Returns `status` with "<operation> <network> <address>: " in front of its message.
absl::Status AnnotateWithAddress(std::string_view operation, std::string_view network,
                                 std::string_view address, const absl::Status& status);

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_RESOLVER_H_
