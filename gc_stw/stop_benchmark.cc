#include <deque>

#include "benchmark/benchmark.h"
#include "weft/base/fatal.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/gc_stw/test_threads.h"

namespace weft {
namespace {

using internal::IdleParticipant;
using internal::ParticipantThread;

void StopAndStart(Coordinator& world) {
  world.BeginTurn(nullptr);
  WEFT_CHECK(world.StopAll(nullptr) == nullptr);
  world.StartAll();
  world.EndTurn();
}

void BM_EnterAndLeaveSafe(benchmark::State& state) {
  Coordinator world(nullptr);
  IdleParticipant self(world);
  while (state.KeepRunning()) {
    world.LeaveSafe(self);
    world.EnterSafe(self);
  }
}
BENCHMARK(BM_EnterAndLeaveSafe);

void BM_StopSafeThreads(benchmark::State& state) {
  Coordinator world(nullptr);
  std::deque<IdleParticipant> idle;
  for (int i = 0; i < state.range(); ++i) idle.emplace_back(world);
  while (state.KeepRunning()) StopAndStart(world);
}
BENCHMARK(BM_StopSafeThreads)->Arg(4)->Arg(100)->Arg(10'000);

void BM_StopPollingThread(benchmark::State& state) {
  Coordinator world(nullptr);
  const ParticipantThread thread(world, [&](ParticipantThread& self) { world.Poll(self); });
  while (state.KeepRunning()) StopAndStart(world);
}
BENCHMARK(BM_StopPollingThread)->UseRealTime();

void BM_StopSpinningThreadBySignal(benchmark::State& state) {
  Coordinator world(ParticipantThread::SendSignal);
  const ParticipantThread thread(world, [](ParticipantThread&) {});
  while (state.KeepRunning()) {
    StopAndStart(world);
    // Otherwise the thread would still be in its handler at the next stop, which would then need no
    // signal.
    thread.WaitForProgress();
  }
}
BENCHMARK(BM_StopSpinningThreadBySignal)->UseRealTime();

}  // namespace
}  // namespace weft
