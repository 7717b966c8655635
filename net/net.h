// Network connections with a blocking API. docs/networking.md is the manual.

#ifndef WEFT_NET_NET_H_
#define WEFT_NET_NET_H_

// IWYU pragma: begin_exports
#include "weft/net/conn.h"
#include "weft/net/listener.h"
#include "weft/net/packet_conn.h"
#include "weft/net/reader.h"
#include "weft/net/stream.h"
#include "weft/net/wait_fd.h"
#include "weft/net/writer.h"
// IWYU pragma: end_exports

#endif  // WEFT_NET_NET_H_
