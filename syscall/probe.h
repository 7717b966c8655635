// Observes from another thread whether a thread is making progress, to detect blocking calls that
// have no wrapper. Any thread may call these functions. They acquire no lock, allocate nothing,
// preserve errno and leave no descriptor open.
#ifndef WEFT_SYSCALL_PROBE_H_
#define WEFT_SYSCALL_PROBE_H_

#include <sys/types.h>

#include <cstdint>

#include "weft/base/clock.h"

namespace weft {

class ThreadProbe {
 public:
  enum class State : std::uint8_t {
    kRunning,  // Running, or waiting for a CPU.
    kAsleep,
    kUnknown,  // /proc is inaccessible, no descriptor is available, or the thread has exited.
  };

  // Creates a probe of the calling thread.
  ThreadProbe();

  pid_t id() const { return id_; }

  // Returns the CPU time that the thread has used, or 0 once it has exited. This is several times
  // faster than ReadState, and does not need /proc.
  Nanos CpuTime() const;

  State ReadState() const;

  // Returns whether the thread is known to be in a futex wait that has no timeout and that no other
  // process can wake.
  bool WaitsForever() const;

  // Returns whether the thread is known to be in a system call that writes or flushes data.
  bool IsWriting() const;

 private:
  pid_t id_;
  clockid_t cpu_clock_{};
};

// Returns the number of threads in the process, or -1 if /proc is inaccessible.
int CountThreads();

}  // namespace weft

#endif  // WEFT_SYSCALL_PROBE_H_
