#ifndef WEFT_SCHEDULER_GO_OPTIONS_H_
#define WEFT_SCHEDULER_GO_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft {

// While goroutines of several priorities want the CPU, each priority gets 16 times as much of it
// as all lower ones together.
enum class Priority : std::uint8_t {
  kInherit,  // That of the goroutine which starts this one, or kNormal on a plain thread.
  kHigh,
  kNormal,
  kBackground,
};

struct GoOptions {
  // Shown in dumps and traces. The goroutine keeps a copy.
  std::string_view name = {};

  // From 16 KiB to 1 GiB. The value 0 selects Options::stack_limit, with two exceptions:
  // `pin_thread` raises that to 8 MiB, and `private_stack` lowers its default to 256 KiB.
  std::size_t stack_limit = 0;

  // Keeps the goroutine on one thread for its whole life, as a ThreadPin would. The thread exits
  // with the goroutine, so the goroutine may change it in any way.
  bool pin_thread = false;

  // Promises that no other goroutine or thread accesses this goroutine's stack while it waits, so
  // that the stack may be packed.
  bool private_stack = false;

  // A value for the queue policy. The default policy ignores it.
  std::int32_t hint = 0;

  // Only a queue policy that uses levels, such as the default, respects it.
  Priority priority = Priority::kInherit;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_GO_OPTIONS_H_
