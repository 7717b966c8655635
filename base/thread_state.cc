#include "weft/base/thread_state.h"

namespace weft {

extern "C" {
// It is marked `used` because link-time optimization cannot see the assembly that refers to it.
[[gnu::used]] constinit thread_local ThreadState weft_thread_state;
}

}  // namespace weft
