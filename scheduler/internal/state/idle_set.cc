#include "weft/scheduler/internal/state/idle_set.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/single_writer.h"
#include "weft/base/spin_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/spinning_counters.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

namespace {

// Tells each machine in the list that starts at `next` to exit.
void RequestExit(Machine* next) {
  while (next != nullptr) {
    // A machine may be destroyed as soon as its flag is set.
    ThreadState& thread = std::exchange(next, next->next_started)->thread();
    thread.SetRequestFlags(kMustExit);
    FutexWake(&thread.request_flags);
  }
}

}  // namespace

IdleSet::Locked::~Locked() {
  set_.lock_.Unlock();
  if (futex_to_wake_ != nullptr) FutexWake(futex_to_wake_);
  if (needs_spare_machines_) set_.thread_factory_note_.Wake();
}

Processor* IdleSet::Locked::TakeProcessor() {
  SpinningCounters& counters = set_.counters_;
  if (!set_.open_ || counters.idle_processors() == 0) return nullptr;
  counters.AddIdleProcessors(-1);
  set_.world_.WakeMonitor();
  // The holder of the last idle processor will find the waiting work.
  if (counters.idle_processors() == 0)
    set_.thread_shortage_.store(false, std::memory_order_relaxed);
  return set_.processors_[counters.idle_processors()];
}

bool IdleSet::Locked::TakeProcessor(Processor& processor) {
  const auto idle = std::span(set_.processors_).first(set_.counters_.idle_processors());
  const auto found = std::ranges::find(idle, &processor);
  if (found == idle.end()) return false;
  std::rotate(found, found + 1, idle.end());
  set_.counters_.AddIdleProcessors(-1);
  return true;
}

void IdleSet::Locked::PutProcessor(Processor& processor) {
  set_.processors_[set_.counters_.idle_processors()] = &processor;
  set_.counters_.AddIdleProcessors(1);
}

void IdleSet::Locked::Attach(Machine& machine, Processor& processor) {
  machine.processor = &processor;
  machine.thread().bias = &processor.bias;
  processor.machine.store(&machine, std::memory_order_release);  // Pairs with sysmon's load.
  processor.switches.Increment();  // Otherwise sysmon would see one long-running goroutine.
  if (machine.lease.Grant()) {
    WEFT_DCHECK(futex_to_wake_ == nullptr);
    futex_to_wake_ = &machine.thread().request_flags;
  }
}

Processor& IdleSet::Locked::Detach(Machine& machine) {
  Processor& processor = *std::exchange(machine.processor, nullptr);
  machine.thread().bias = nullptr;
  processor.machine.store(nullptr, std::memory_order_relaxed);
  machine.lease.Surrender();
  return processor;
}

bool IdleSet::Locked::StartMachine(Processor& processor, bool spinning) {
  if (!set_.has_available_machine()) {
    PutProcessor(processor);
    needs_spare_machines_ = !set_.has_thread_shortage();
    set_.thread_shortage_.store(true, std::memory_order_relaxed);
    // Sysmon and the blocking poller each publish that they will sleep, issue a fence, and then
    // read `thread_shortage_`.
    FullFence();
    set_.world_.WakeMonitor();
    return false;
  }
  Machine& machine = TakeMachine();
  machine.spinning = spinning;
  Attach(machine, processor);
  return true;
}

void IdleSet::Locked::StartReserveMachine(Processor& processor, Goroutine& first) {
  Machine& machine = TakeMachine();
  machine.next_goroutine = &first;
  processor.switches.RequestCheck();
  Attach(machine, processor);
}

Machine& IdleSet::Locked::TakeMachine() {
  AddSingleWriter(set_.idle_machine_count_, -1);
  UpdateAvailableCount();
  needs_spare_machines_ = set_.available_count() < kSpareMachineCount;
  return *set_.idle_machines_.PopFront();
}

void IdleSet::Locked::UpdateAvailableCount() {
  const int count = set_.machine_count();
  const int reserved_count = count >= set_.max_threads_
                                 ? count - set_.max_threads_
                                 : std::clamp(count - 1, 0, set_.held_back_count_);
  set_.available_count_.store(set_.idle_machine_count() - reserved_count,
                              std::memory_order_relaxed);
}

void IdleSet::Locked::PutMachine(Machine& machine) {
  if (set_.machines_are_exiting_) return;
  set_.idle_machines_.PushFront(machine);
  AddSingleWriter(set_.idle_machine_count_);
  UpdateAvailableCount();
  if (!set_.has_thread_shortage() || !set_.has_available_machine()) return;
  set_.thread_shortage_.store(false, std::memory_order_relaxed);
  if (Processor* processor = TakeProcessor()) {
    // It starts spinning, so that it wakes another machine if other processors are waiting too.
    set_.counters_.StartSpinning();
    StartMachine(*processor, /*spinning=*/true);
  }
}

void IdleSet::Locked::SetMaxThreads(int max_threads) {
  set_.max_threads_ = max_threads;
  // A program that asks for very few threads does not expect that many again.
  set_.reserve_size_ = set_.held_back_count_ = std::min(max_threads / 4, kMaxReserveThreads);
}

void IdleSet::Locked::RequestReserveMachine() {
  needs_spare_machines_ = !std::exchange(set_.wants_reserve_machine_, true);
}

void IdleSet::Locked::ReleaseReserve() {
  set_.held_back_count_ = 0;
  UpdateAvailableCount();
}

bool IdleSet::Locked::BeginMachineCreation() {
  const int starting_count = set_.starting_count_.load(std::memory_order_relaxed);
  const int excess = set_.machine_count() + starting_count - set_.max_threads_;
  const bool needs_spare = excess < 0 && set_.idle_machine_count() + starting_count <
                                             kSpareMachineCount + set_.held_back_count_;
  const bool needs_reserve = std::exchange(set_.wants_reserve_machine_, false) &&
                             excess < set_.reserve_size_ &&
                             set_.idle_machine_count() + starting_count == 0;
  if (!needs_spare && !needs_reserve) return false;
  AddSingleWriter(set_.starting_count_);
  return true;
}

void IdleSet::Locked::AddMachine(Machine& machine) {
  AddSingleWriter(set_.starting_count_, -1);
  AddSingleWriter(set_.machine_count_);
  machine.next_started = set_.started_.load(std::memory_order_relaxed);
  set_.started_.store(&machine, std::memory_order_release);
  PutMachine(machine);
}

void IdleSet::Locked::RetireMachine(Machine& machine) {
  machine.retired = true;
  AddSingleWriter(set_.machine_count_, -1);
  UpdateAvailableCount();
  needs_spare_machines_ = true;
  set_.has_retired_machine_.store(true, std::memory_order_relaxed);
  set_.world_.NudgeMonitor();
}

void IdleSet::Locked::RetireIfSurplus(Machine& machine) {
  const bool is_surplus =
      set_.available_count() > kSpareMachineCount || set_.machine_count() > set_.max_threads_;
  if (!is_surplus || set_.machines_are_exiting_ || !set_.idle_machines_.Contains(machine)) return;
  set_.idle_machines_.Remove(machine);
  AddSingleWriter(set_.idle_machine_count_, -1);
  RetireMachine(machine);
}

void IdleSet::Locked::ClearMachines() {
  set_.has_retired_machine_.store(false, std::memory_order_relaxed);
  set_.machines_are_exiting_ = false;
  set_.idle_machines_ = {};
  set_.idle_machine_count_.store(0, std::memory_order_relaxed);
  set_.machine_count_.store(0, std::memory_order_relaxed);
  UpdateAvailableCount();
  set_.thread_shortage_.store(false, std::memory_order_relaxed);
}

void IdleSet::DismissRetiredMachines() {
  IntrusiveQueue<Machine, &Machine::next_started> retired;
  {
    const SpinLockHolder holder(lock_);
    has_retired_machine_.store(false, std::memory_order_relaxed);
    IntrusiveQueue<Machine, &Machine::next_started> remaining;
    for (Machine* next = started_.load(std::memory_order_relaxed); next != nullptr;) {
      Machine& machine = *std::exchange(next, next->next_started);
      (machine.retired ? retired : remaining).PushBack(machine);
    }
    started_.store(remaining.front(), std::memory_order_release);
  }
  RequestExit(retired.front());
}

void IdleSet::RequestMachinesExit() {
  // The lock is needed because the last machine may have been counted and not yet linked.
  lock_.Lock();
  machines_are_exiting_ = true;
  Machine* const first = started_.exchange(nullptr, std::memory_order_relaxed);
  lock_.Unlock();
  RequestExit(first);
}

}  // namespace weft::internal
