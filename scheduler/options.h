#ifndef WEFT_SCHEDULER_OPTIONS_H_
#define WEFT_SCHEDULER_OPTIONS_H_

#include <chrono>
#include <cstddef>

#include "weft/base/time.h"  // IWYU pragma: export

namespace weft {

// A value out of range is a fatal error that names the field.
struct Options {
  // The number of goroutines that run at once, up to 1,024. The value 0 selects WEFT_MAXPROCS if
  // that is set, and otherwise the number of CPUs that the affinity mask and the cgroup quota
  // allow, which follows later changes to them.
  int procs = 0;

  // How far a goroutine's stack may grow, from 16 KiB to 1 GiB. Only the pages that it touches use
  // memory. The main goroutine gets at least 8 MiB. The default is the size of a thread's stack on
  // Windows, which portable code fits in.
  std::size_t stack_limit = 1 << 20;

  // The maximum number of threads that run goroutines. A goroutine occupies one while it is
  // running, blocked in a call, preempted or pinned. At the limit, goroutines queue and are not
  // preempted.
  int max_threads = 10'000;

  // How long a goroutine runs while others wait, at least 10 us. Duration::max() means no limit.
  Duration time_slice = std::chrono::milliseconds(10);
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_OPTIONS_H_
