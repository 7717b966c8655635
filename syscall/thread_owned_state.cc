#include "weft/syscall/thread_owned_state.h"

#include <atomic>

namespace weft {

constinit std::atomic<StackBoundsProvider> stack_bounds_provider{nullptr};
constinit std::atomic<int> loader_iteration_count{0};

}  // namespace weft
