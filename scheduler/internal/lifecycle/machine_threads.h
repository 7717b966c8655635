#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_MACHINE_THREADS_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_MACHINE_THREADS_H_

#include <pthread.h>

#include <csignal>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>

#include "weft/base/intrusive_list.h"
#include "weft/base/note.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// Creates and joins the threads of machines, and owns their stacks. One thread at a time may use
// it.
//
// glibc puts a thread's thread-local variables at the top of its stack. A goroutine that parked on
// a thread may still point to them after that thread has exited, as `LOG(INFO) << chan.Recv()`
// does. So the stack of an exited thread is reused only after a scan has found no such pointer.
class MachineThreads {
 public:
  // Machines get the calling thread's signal mask. `on_exit` is signaled when one needs joining.
  explicit MachineThreads(Note& on_exit);
  MachineThreads(const MachineThreads&) = delete;
  MachineThreads& operator=(const MachineThreads&) = delete;
  // Joins the remaining threads, which have been told to exit.
  ~MachineThreads();

  // Starts a thread that calls RunMachine. Returns an errno value.
  int Create();

  // Joins the threads that have exited. Returns whether another is about to, without blocking on
  // its thread-local destructors.
  bool JoinExited();

 private:
  struct Slot {
    MachineThreads* owner;
    int id;
    std::span<std::byte> mapping;
    pthread_t thread{};
    bool is_joinable = false;
    int clean_scan_count = 0;
    // Written by the thread.
    std::byte* thread_locals_begin = nullptr;
    const void* thread_state = nullptr;
    Stack exposed_stack{};
    Slot* next = nullptr;  // In at most one of the queues below.
  };
  using SlotQueue = IntrusiveQueue<Slot, &Slot::next>;

  static void* RunThread(void* slot);
  Slot* TakeSlot();
  void FinishJoin(Slot& slot);
  void ScanQuarantine();

  Note& on_exit_;
  const std::size_t stack_size_;
  sigset_t signal_mask_{};
  std::deque<Slot> slots_;

  std::mutex exited_mutex_;
  SlotQueue exited_;  // Guarded by `exited_mutex_`.
  SlotQueue unjoined_;
  SlotQueue quarantine_;
  SlotQueue free_;
  std::size_t scan_threshold_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_MACHINE_THREADS_H_
