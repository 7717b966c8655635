// TLS 1.2 and 1.3 over any stream, on OpenSSL. docs/http.md is the manual.

#ifndef WEFT_NET_TLS_TLS_H_
#define WEFT_NET_TLS_TLS_H_

// IWYU pragma: begin_exports
#include "weft/net/tls/config.h"
#include "weft/net/tls/conn.h"
// IWYU pragma: end_exports

#endif  // WEFT_NET_TLS_TLS_H_
