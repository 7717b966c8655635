#include "weft/debug/internal/leaks/thread_pause.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/process_limits.h"
#include "weft/debug/internal/profiling_signal.h"
#include "weft/debug/internal/threads.h"

namespace weft::internal {
namespace {

// The thread that must pause, which acknowledges by clearing this. Accesses are sequentially
// consistent.
constinit std::atomic<pid_t> thread_to_pause{0};
constinit Atomic<std::uint32_t> resume_count{0};

void PauseIfRequested() {
  pid_t self = gettid();
  const std::uint32_t initial_count = resume_count.load();
  if (!thread_to_pause.compare_exchange_strong(self, 0)) return;
  while (resume_count.load() == initial_count) FutexWait(resume_count, initial_count);
}

// io_uring's workers are listed as threads, but they run only in the kernel.
bool IsKernelWorker(pid_t thread_id) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/comm", thread_id);
  std::array<char, 16> name;
  return ReadSmallFile(path.data(), name).value_or("").starts_with("iou-");
}

// Returns whether the thread has paused, or need not. A thread that the runtime has just created
// blocks signals, and becomes known as the runtime's only once it runs.
bool PauseThread(pid_t thread_id, Nanos timeout) {
  const auto is_exempt = [&] { return IsRuntimeThread(thread_id) || !IsThreadAlive(thread_id); };
  if (is_exempt() || IsKernelWorker(thread_id)) return true;
  thread_to_pause.store(thread_id);
  SendProfilingSignal(thread_id);
  PollUntil(MonotonicNow() + timeout, [&] { return thread_to_pause.load() == 0 || is_exempt(); });
  return thread_to_pause.exchange(0) == 0 || is_exempt();
}

}  // namespace

ScopedThreadPause::~ScopedThreadPause() {
  resume_count.fetch_add(1);
  FutexWake(&resume_count);
}

bool ScopedThreadPause::PauseAll(Nanos timeout) {
  ClaimProfilingSignal().on_signal.store(&PauseIfRequested);
  visited_threads_[gettid()] = true;
  const auto pause_if_new = [&](pid_t thread_id) {
    if (straggler_id_ != 0 || visited_threads_.Find(thread_id) != nullptr) return;
    visited_threads_[thread_id] = true;
    if (!PauseThread(thread_id, timeout)) straggler_id_ = thread_id;
  };
  // A thread may start another before it pauses.
  for (std::size_t previous_count = 0; previous_count != visited_threads_.size();) {
    previous_count = visited_threads_.size();
    if (!ForEachThreadId(pause_if_new) || straggler_id_ != 0) return false;
  }
  return true;
}

}  // namespace weft::internal
