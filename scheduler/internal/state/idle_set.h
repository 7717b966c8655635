#ifndef WEFT_SCHEDULER_INTERNAL_STATE_IDLE_SET_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_IDLE_SET_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock_rank.h"
#include "weft/base/note.h"
#include "weft/base/single_writer.h"
#include "weft/base/spin_lock.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/spinning_counters.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// The idle processors and idle machines, and the operations that pair them. Both sets are stacks,
// so that the same few stay warm. A machine has a processor exactly while it holds its lease.
//
// A few machines are the *reserve*, which only sysmon starts; see monitor/thread_budget.h. Below
// Options::max_threads they are the last idle ones, in case the system refuses another thread. At
// that limit they are created on demand, in excess of it.
class IdleSet {
 public:
  // Holds the lock under which all pairing happens. It wakes machines after it releases the lock.
  class Locked {
   public:
    explicit Locked(IdleSet& set) ABSL_NO_THREAD_SAFETY_ANALYSIS : set_(set) { set_.lock_.Lock(); }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked() ABSL_NO_THREAD_SAFETY_ANALYSIS;

    // Returns null if no processor is idle or the set is closed.
    Processor* TakeProcessor();
    // Takes `processor` if it is idle, and returns whether it was.
    bool TakeProcessor(Processor& processor);
    void PutProcessor(Processor& processor);

    // Gives `processor` and the lease to `machine`. One Locked may attach at most one machine other
    // than the caller's.
    void Attach(Machine& machine, Processor& processor);
    // The caller is `machine`, has revoked its lease, or has stopped it.
    static Processor& Detach(Machine& machine);

    // Go's startm. If no machine is idle, leaves `processor` idle for the next machine that becomes
    // available, and returns false.
    bool StartMachine(Processor& processor, bool spinning);
    // Starts an idle machine even if it belongs to the reserve, and has it run `first`, which the
    // caller has dequeued. Requires idle_machine_count() > 0.
    void StartReserveMachine(Processor& processor, Goroutine& first);

    // Go's stopm, without the sleep. If a processor is waiting for a machine, attaches it instead.
    void PutMachine(Machine& machine);

    // Call it before the first machine is added.
    void SetMaxThreads(int max_threads);

    // Asks for one idle machine, even if that exceeds the limit.
    void RequestReserveMachine();

    // Makes the reserve below the limit available to every goroutine, for the rest of the runtime.
    void ReleaseReserve();

    // Returns whether the caller should create a thread. If so, that thread is counted until
    // AddMachine or CancelMachine.
    bool BeginMachineCreation();
    void CancelMachine() { AddSingleWriter(set_.starting_count_, -1); }
    // Registers a new machine, then calls PutMachine.
    void AddMachine(Machine& machine);
    // Marks the caller's own machine, which has no processor and is not idle, as waiting to exit.
    void RetireMachine(Machine& machine);
    // The same if the machine is idle and not needed as a spare.
    void RetireIfSurplus(Machine& machine);
    // Forgets every machine, after they have exited.
    void ClearMachines();

    // TakeProcessor() returns null while the set is closed.
    void Open() { set_.open_ = true; }
    void Close() { set_.open_ = false; }

   private:
    Machine& TakeMachine();
    void UpdateAvailableCount();

    IdleSet& set_;
    const Atomic<std::uint32_t>* futex_to_wake_ = nullptr;
    bool needs_spare_machines_ = false;
  };

  IdleSet(SpinningCounters& counters, Coordinator& world) : counters_(counters), world_(world) {}

  // These are hints.
  // The idle machines outside the reserve, or if negative, the reserve's machines that are in use.
  int available_count() const { return available_count_.load(std::memory_order_relaxed); }
  bool has_available_machine() const { return available_count() > 0; }
  int reserve_size() const { return reserve_size_; }
  int idle_machine_count() const { return idle_machine_count_.load(std::memory_order_relaxed); }
  int machine_count() const { return machine_count_.load(std::memory_order_relaxed); }
  // True if there is work and an idle processor, but no thread to run them.
  bool has_thread_shortage() const { return thread_shortage_.load(std::memory_order_relaxed); }

  bool has_retired_machine() const { return has_retired_machine_.load(std::memory_order_relaxed); }
  bool has_starting_machine() const { return starting_count_.load(std::memory_order_relaxed) != 0; }

  // Visits every machine without locking. The caller is sysmon, or holds the StopTheWorldLock or
  // this set's lock.
  template <class F>
  void ForEachMachine(F visit) const {
    // The acquire load pairs with AddMachine.
    for (Machine* machine = started_.load(std::memory_order_acquire); machine != nullptr;
         machine = machine->next_started) {
      visit(*machine);
    }
  }

  // Unregisters the retired machines and tells them to exit. Sysmon calls it while it excludes
  // holders of the StopTheWorldLock, so that no thread still has a pointer to one of them.
  void DismissRetiredMachines();

  // Tells every machine to exit. The set must be closed, and no machine may be starting.
  void RequestMachinesExit();

  // Signaled when there are too few idle machines, or a thread needs joining.
  Note& thread_factory_note() { return thread_factory_note_; }

 private:
  SpinningCounters& counters_;
  Coordinator& world_;
  Note thread_factory_note_;
  SpinLock lock_{LockRank::kScheduler};

  // Written under `lock_`. Any thread may read the atomics.
  bool open_ = false;
  // While it is set, `idle_machines_` must not change: its links are on the stacks of those
  // threads.
  bool machines_are_exiting_ = false;
  int max_threads_ = 1;
  int reserve_size_ = 0;     // Constant while a runtime is alive.
  int held_back_count_ = 0;  // The size of the reserve below the limit.
  bool wants_reserve_machine_ = false;
  Atomic<int> available_count_{0};
  IntrusiveList<Machine, &Machine::idle_node> idle_machines_;
  Atomic<int> starting_count_{0};
  Atomic<bool> has_retired_machine_{false};
  Atomic<int> idle_machine_count_{0};
  Atomic<int> machine_count_{0};
  Atomic<bool> thread_shortage_{false};
  Atomic<Machine*> started_{nullptr};
  std::array<Processor*, kMaxProcs> processors_{};  // The first idle_processors() are valid.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_IDLE_SET_H_
