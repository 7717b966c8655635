#include "weft/debug/internal/trace/latency_monitor.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/base/start_thread.h"
#include "weft/base/time.h"
#include "weft/debug/internal/id_map.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

constexpr Nanos kMinCallbackInterval = kSecond;

}  // namespace

absl::StatusOr<std::shared_ptr<LatencyMonitor>> LatencyMonitor::Start(Nanos threshold,
                                                                      Callback callback) {
  using Owner = std::shared_ptr<LatencyMonitor>;
  const auto run_thread = [](void* argument) -> void* {
    SetThreadName("weft-latency");
    const std::unique_ptr<Owner> owner(static_cast<Owner*>(argument));
    (*owner)->RunCallbacks();
    return nullptr;
  };
  auto monitor = std::make_shared<LatencyMonitor>(threshold, std::move(callback));
  sigset_t signal_mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask);
  auto* const thread_owner = new Owner(monitor);
  if (const int error = StartThread(monitor->thread_, signal_mask, {}, run_thread, thread_owner)) {
    delete thread_owner;
    return absl::ErrnoToStatus(error, "cannot start a thread for TraceOptions::on_high_latency");
  }
  return monitor;
}

LatencyMonitor::LatencyMonitor(Nanos threshold, Callback callback)
    : threshold_(threshold), callback_(std::move(callback)) {}

void LatencyMonitor::OnEvent(const TraceEvent& event, ThreadLocation /*location*/) {
  if (event.type != Event::kStart && event.type != Event::kWake && event.type != Event::kRun)
    return;
  const std::uint64_t id = event.goroutine->id;
  const Nanos now = MonotonicNow();
  Nanos latency = 0;
  wake_times_.WithShard(id, [&](IdMap<Nanos>& wake_times) {
    if (event.type != Event::kRun) {
      wake_times[id] = now;
    } else if (const Nanos* wake_time = wake_times.Find(id)) {
      latency = now - *wake_time;
      wake_times.Erase(id);
    }
  });
  if (latency <= threshold_) return;
  Nanos max_latency = max_unreported_latency_.load();
  while (latency > max_latency &&
         !max_unreported_latency_.compare_exchange_weak(max_latency, latency)) {
  }
  if (max_latency == 0) latency_note_.Wake();
}

void LatencyMonitor::Stop() {
  stop_note_.Wake();
  latency_note_.Wake();
  if (pthread_equal(thread_, pthread_self()) != 0) {
    pthread_detach(thread_);
  } else {
    pthread_join(thread_, nullptr);
  }
}

void LatencyMonitor::RunCallbacks() {
  do {
    latency_note_.Sleep();
    if (const Nanos latency = max_unreported_latency_.exchange(0)) callback_(Duration(latency));
  } while (!stop_note_.Sleep(MonotonicNow() + kMinCallbackInterval));
}

}  // namespace weft::internal
