#include "weft/syscall/call_interceptor.h"

#include <atomic>

namespace weft::internal {

constinit std::atomic<CallInterceptorFinder> call_interceptor_finder{nullptr};

}  // namespace weft::internal
