// Cancellation for libraries that make blocking socket calls. docs/libraries.md is the manual.

#ifndef WEFT_NET_LIBRARY_SCOPE_H_
#define WEFT_NET_LIBRARY_SCOPE_H_

#include <memory>

#include "weft/sync/context.h"

namespace weft {
namespace internal {
class LibraryInterceptor;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final
}  // namespace internal

namespace net {

struct LibraryOptions {
  // Lets the goroutine give up its thread while the library waits, and continue on another. errno
  // stays correct. Set it only for a library that keeps no other thread-local state across its
  // socket calls, such as libcurl, hiredis or libpq.
  bool allow_migration = false;

  // With `allow_migration`, lets each write or send wait to share a system call with those of other
  // goroutines, even on a non-blocking descriptor. Do not set it if the library uses OpenSSL, which
  // keeps thread-local state across a send.
  bool batch_sends = false;
};

// For a scope, applies `context` to the libc calls of the calling goroutine or plain thread that
// wait for a socket or a pipe: poll, select, connect, accept, read, write, recv, send and their
// variants.
//
//   const net::LibraryScope scope(context, {.allow_migration = true});
//   if (curl_easy_perform(curl) != CURLE_OK && context.done()) return context.status();
//
// Until the context ends, each call has its usual result, and obeys the descriptor's mode and
// timeouts. From then on the library sees every socket as broken: poll reports POLLERR, and a
// transfer fails with ECONNABORTED.
//
// Scopes nest, and only the innermost applies. Goroutines started inside one do not inherit it. It
// is a fatal error to create one in a program without weft's libc wrappers, or to destroy one out
// of order or on another goroutine.
class [[nodiscard]] LibraryScope {
 public:
  explicit LibraryScope(const Context& context, const LibraryOptions& options = {});
  LibraryScope(const LibraryScope&) = delete;
  LibraryScope& operator=(const LibraryScope&) = delete;
  ~LibraryScope();

 private:
  const std::unique_ptr<internal::LibraryInterceptor> interceptor_;
  internal::LibraryInterceptor* const outer_interceptor_;
};

}  // namespace net
}  // namespace weft

#endif  // WEFT_NET_LIBRARY_SCOPE_H_
