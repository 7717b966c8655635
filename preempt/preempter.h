// Interrupts a running thread and calls a handler on that thread, which keeps all of its state.
#ifndef WEFT_PREEMPT_PREEMPTER_H_
#define WEFT_PREEMPT_PREEMPTER_H_

#include <ucontext.h>

#include <memory>

namespace weft {

struct Interruption {
  // The interrupted registers. SignalContext reads them.
  const ucontext_t* context = nullptr;
  // Whether the thread holds no lock of libc, the loader or the C++ runtime. This is true in user
  // code, in a mem*, str* or other leaf routine of libc that user code called, and on the system
  // call instruction of a blocking call.
  bool at_safe_point = false;
  // The number of interruptions since the last one that was handled.
  int misses = 0;
};

class InterruptHandler {
 public:
  // Runs in a signal handler on the interrupted thread, and may sleep there. It never runs while
  // the thread is in the runtime or has preemption disabled (see ThreadState). Return false to be
  // called again after the thread has run further. All requests made before it starts count as one.
  virtual bool OnInterrupt(const Interruption& interruption) = 0;

 protected:
  ~InterruptHandler() = default;
};

// A handle to one attached thread. Any thread may call its methods, which acquire no lock and
// preserve errno. Only the attached thread may destroy it.
class PreemptTarget {
 public:
  virtual ~PreemptTarget() = default;

  // Interrupts the thread within one kernel tick of running time. It never interrupts a system
  // call.
  virtual void InterruptWhenRunning() = 0;
  // Interrupts the thread immediately. A system call that SA_RESTART does not cover fails with
  // EINTR.
  virtual void InterruptNow() = 0;
};

class Preempter {
 public:
  virtual ~Preempter() = default;

  virtual const char* name() const = 0;
  // Returns false if targets ignore requests, so that threads stop only where they poll.
  virtual bool interrupts() const = 0;
  // Attaches the calling thread, which must not be attached already. `handler` must outlive the
  // result; the Preempter need not.
  virtual std::unique_ptr<PreemptTarget> Attach(InterruptHandler& handler) = 0;
};

// Defined by the implementation that the program links.
std::unique_ptr<Preempter> MakePreempter();

}  // namespace weft

#endif  // WEFT_PREEMPT_PREEMPTER_H_
