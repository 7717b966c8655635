// A pool that keeps two threads busy. When a job blocks in a call that does not notify the pool, a
// monitor revokes that thread's lease and grants it to a spare thread.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <print>
#include <span>
#include <thread>

#include "weft/base/atomic.h"
#include "weft/base/thread_state.h"
#include "weft/syscall/lease.h"
#include "weft/syscall/probe.h"

namespace {

constexpr int kLeaseCount = 2;
constexpr int kThreadCount = 6;
constexpr int kJobCount = 20;

struct Worker {
  weft::ThreadState state;
  weft::Lease lease{state};
  weft::ThreadProbe probe;
  std::atomic<bool> spare{true};  // Whether the thread is waiting for a lease.
};

struct Pool {
  std::array<Worker, kThreadCount> workers;
  std::latch started{kThreadCount};
  std::atomic<int> next_job{0};
  std::atomic<int> jobs_done{0};
  // Four jobs wait for each other, so two threads alone would deadlock.
  std::latch barrier{4};
};

void RunWorker(Pool& pool, Worker& self) {
  self.probe = weft::ThreadProbe();
  pool.started.count_down();
  for (;;) {
    if (self.state.EnterRuntime() != 0 && !self.lease.Confirm()) {
      self.spare = true;
      if (!self.lease.WaitForGrant(weft::ThreadState::kStop)) return self.state.LeaveRuntime();
    }
    const int job = pool.next_job++;
    self.state.LeaveRuntime();

    if (job >= kJobCount) return;
    if (job < 4) pool.barrier.arrive_and_wait();
    ++pool.jobs_done;
  }
}

void GrantLease(Worker& worker) {
  worker.spare = false;
  if (worker.lease.Grant()) worker.lease.Wake();
}

// Returns whether it moved the lease of a blocked `worker` to a spare thread.
bool TryHandOff(Pool& pool, Worker& worker) {
  if (!worker.lease.held() || worker.probe.ReadState() == weft::ThreadProbe::State::kRunning) {
    return false;
  }
  auto* const spare = std::ranges::find_if(
      pool.workers, [](const Worker& other) { return other.spare && !other.lease.held(); });
  if (spare == pool.workers.end()) return false;

  worker.lease.RequestRevoke();
  weft::HeavyFence();
  if (!worker.lease.TryRevoke()) return false;
  GrantLease(*spare);
  return true;
}

}  // namespace

int main() {
  weft::EnableAsymmetricFence();
  Pool pool;
  for (Worker& worker : std::span(pool.workers).first(kLeaseCount)) GrantLease(worker);
  std::array<std::jthread, kThreadCount> threads;
  for (int i = 0; i < kThreadCount; ++i) {
    threads[i] = std::jthread([&pool, i] { RunWorker(pool, pool.workers[i]); });
  }
  pool.started.wait();

  int handoff_count = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (pool.jobs_done < kJobCount) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::println(stderr, "only {} of {} jobs finished", pool.jobs_done.load(), kJobCount);
      std::exit(1);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(250));
    for (Worker& worker : pool.workers) handoff_count += TryHandOff(pool, worker) ? 1 : 0;
  }
  for (Worker& worker : pool.workers) {
    worker.state.SetRequestFlags(weft::ThreadState::kStop);
    worker.lease.Wake();
  }
  std::println("{} jobs ran on {} leases, with {} handoffs", kJobCount, kLeaseCount, handoff_count);
}
