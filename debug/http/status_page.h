// The HTML pages. They have no scripts, and load nothing.

#ifndef WEFT_DEBUG_HTTP_STATUS_PAGE_H_
#define WEFT_DEBUG_HTTP_STATUS_PAGE_H_

#include <string>

#include "weft/sync/context.h"

namespace weft::internal {

std::string RenderProfileIndex();

// It records a short trace, so it waits.
std::string RenderStatusPage(const Context& context);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_HTTP_STATUS_PAGE_H_
