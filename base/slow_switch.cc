#include "weft/base/slow_switch.h"

#include <atomic>
#include <cstdint>

#include "weft/base/platform.h"

namespace weft::internal {

alignas(kCacheLineSize) constinit std::atomic<std::uint32_t> slow_switch_reasons{0};

}  // namespace weft::internal
