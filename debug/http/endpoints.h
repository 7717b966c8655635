// HTTP endpoints for profiles, traces and metrics. docs/profiling.md lists them.

#ifndef WEFT_DEBUG_HTTP_ENDPOINTS_H_
#define WEFT_DEBUG_HTTP_ENDPOINTS_H_

#include "weft/net/http/mux.h"

namespace weft {

// Adds Go's paths under /debug/pprof/, /metrics for Prometheus, and the status page /debug/status.
//
// They reveal the program's function names, labels and command line, and some of them pause it. So
// serve `mux` only where its clients are trusted, such as on a loopback address of its own.
void RegisterDebugEndpoints(net::http::Mux& mux);

}  // namespace weft

#endif  // WEFT_DEBUG_HTTP_ENDPOINTS_H_
