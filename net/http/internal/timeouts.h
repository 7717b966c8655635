#ifndef WEFT_NET_HTTP_INTERNAL_TIMEOUTS_H_
#define WEFT_NET_HTTP_INTERNAL_TIMEOUTS_H_

#include <cstddef>

#include "weft/base/clock.h"
#include "weft/base/time.h"
#include "weft/scheduler/go.h"

namespace weft::net::http::internal {

// ServerOptions::body_timeout applies to each block of a body of this size.
inline constexpr std::size_t kBodyBlockSize = 64 << 10;

// Returns the time `timeout` from now. It saturates at kNoDeadline.
inline Time GetDeadline(Duration timeout) {
  return weft::internal::ToTime(DeadlineAfter(weft::internal::ToNanos(Now()), timeout.count()));
}

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_TIMEOUTS_H_
