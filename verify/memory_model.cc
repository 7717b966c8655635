#include "weft/verify/memory_model.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <string_view>

#include "weft/base/fatal.h"
#include "weft/verify/model_state.h"

namespace weft::verify {
namespace {

using Precondition = Step::Precondition;

bool IsOnModeledThread() { return current_model != nullptr && current_model->running_thread >= 0; }
Cpu& GetCurrentCpu() { return current_model->machine.cpus[current_model->running_thread]; }

std::uint64_t* FindGlobalDelta(Cell cell) {
  if (current_model == nullptr) return nullptr;
  const auto offset = reinterpret_cast<std::uintptr_t>(cell.address) -
                      reinterpret_cast<std::uintptr_t>(current_model->shared.data());
  if (offset < current_model->shared.size()) return nullptr;
  std::vector<const void*>& addresses = current_model->global_addresses;
  const std::size_t index = std::ranges::find(addresses, cell.address) - addresses.begin();
  if (index == addresses.size()) addresses.push_back(cell.address);
  Require(index < current_model->machine.global_deltas.size(),
          "too many atomics outside the shared object");
  return &current_model->machine.global_deltas[index];
}

std::uint64_t ReadMemory(Cell cell) {
  std::uint64_t value = 0;
  std::memcpy(&value, cell.address, cell.size);
  const std::uint64_t* delta = FindGlobalDelta(cell);
  return delta == nullptr ? value : value ^ *delta;
}

void WriteMemory(int writer, Cell cell, std::uint64_t value) {
  const std::uint64_t old = ReadMemory(cell);
  if (old == value) return;
  if (std::uint64_t* delta = FindGlobalDelta(cell)) {
    *delta ^= old ^ value;
  } else {
    std::memcpy(const_cast<void*>(cell.address), &value, cell.size);
  }
  for (int i = 0; current_model != nullptr && i < current_model->thread_count; ++i) {
    if (i != writer) current_model->machine.cpus[i].memory_unchanged = 0;
  }
}

void WaitForEmptyBuffer(const char* verb, SourceLocation location) {
  if (!IsOnModeledThread()) return;
  WaitToRun({.precondition = Precondition::kEmptyBuffer,
             .buffer_thread = current_model->running_thread,
             .verb = verb,
             .location = location});
}

bool ShouldInject(Fault::Kind kind, SourceLocation location) {
  const Fault& fault = current_model->options.fault;
  const bool matches = fault.kind == kind && std::strstr(location.function_name(), fault.function);
  current_model->fault_injected |= matches;
  return matches;
}

}  // namespace

Model::Readiness Model::GetReadiness(int thread, const Step& step) const {
  const Cpu& cpu = machine.cpus[thread];
  const auto ready_if = [](bool ready) { return ready ? Readiness::kReady : Readiness::kBlocked; };
  switch (step.precondition) {
    case Precondition::kNone:
      return Readiness::kReady;
    case Precondition::kBufferSpace:
      return ready_if(cpu.buffered_count < kStoreBufferSize);
    case Precondition::kEmptyBuffer:
      return ready_if(machine.cpus[step.buffer_thread].buffered_count == 0);
    case Precondition::kMemoryChange:
      return ready_if(cpu.memory_unchanged == 0);
    case Precondition::kFutexWake:
      return cpu.futex == nullptr || step.deadline <= options.max_expiring_deadline
                 ? Readiness::kReady
                 : Readiness::kMayWakeSpuriously;
    case Precondition::kThreadEnded:
      break;
  }
  return Readiness::kBlocked;
}

void Model::FlushOldestStore(int thread) {
  Cpu& cpu = machine.cpus[thread];
  WriteMemory(thread, cpu.buffer[0].cell, cpu.buffer[0].value);
  std::shift_left(cpu.buffer.begin(), cpu.buffer.end(), 1);
  cpu.buffer[--cpu.buffered_count] = {};
}

std::uint64_t Load(Cell cell, std::memory_order order, SourceLocation location) {
  if (!IsOnModeledThread()) return ReadMemory(cell);
  WaitToRun({.verb = "loads", .location = location});
  const Fault& fault = current_model->options.fault;
  if (order == fault.order && ShouldInject(Fault::Kind::kOverrideLoad, location)) {
    return fault.value;
  }
  const Cpu& cpu = GetCurrentCpu();
  for (int i = cpu.buffered_count - 1; i >= 0; --i) {
    if (cpu.buffer[i].cell.address == cell.address) return cpu.buffer[i].value;
  }
  return ReadMemory(cell);
}

void Store(Cell cell, std::uint64_t value, SourceLocation location) {
  if (!IsOnModeledThread()) return FinishUpdate(cell, value);
  WaitToRun({.precondition = Precondition::kBufferSpace,
             .verb = "buffers a store",
             .location = location});
  GetCurrentCpu().buffer[GetCurrentCpu().buffered_count++] = {cell, value};
}

std::uint64_t BeginUpdate(Cell cell, SourceLocation location) {
  WaitForEmptyBuffer("updates", location);
  return ReadMemory(cell);
}

void FinishUpdate(Cell cell, std::uint64_t value) {
  WriteMemory(current_model == nullptr ? -1 : current_model->running_thread, cell, value);
}

void Fence(SourceLocation location) {
  if (IsOnModeledThread() && !ShouldInject(Fault::Kind::kDropFence, location)) {
    WaitForEmptyBuffer("fences", location);
  }
}

void FenceAllThreads(SourceLocation location) {
  // With kDropFence this still fences the caller, which shows that the other threads' fences are
  // the necessary ones.
  WaitForEmptyBuffer("fences", location);
  if (!IsOnModeledThread() || ShouldInject(Fault::Kind::kDropFence, location)) return;
  for (int other = 0; other < current_model->thread_count; ++other) {
    if (other == current_model->running_thread) continue;
    WaitToRun({.precondition = Precondition::kEmptyBuffer,
               .buffer_thread = other,
               .verb = "fences another thread",
               .location = location});
  }
}

void WaitOnFutex(Cell cell, std::uint32_t expected, Nanos deadline, SourceLocation location) {
  Require(IsOnModeledThread(), "only a modeled thread may call FutexWait");
  WaitForEmptyBuffer("calls futex", location);
  if (ReadMemory(cell) != expected) return;
  GetCurrentCpu().futex = cell.address;
  WaitToRun({.precondition = Precondition::kFutexWake,
             .deadline = deadline,
             .verb = "wakes",
             .location = location});
  if (GetCurrentCpu().futex != nullptr &&
      deadline <= current_model->options.max_expiring_deadline) {
    GetCurrentCpu().now = std::max(GetCurrentCpu().now, deadline);
  }
  GetCurrentCpu().futex = nullptr;
}

void WakeFutex(Cell cell, SourceLocation location) {
  if (!IsOnModeledThread() || ShouldInject(Fault::Kind::kDropWake, location)) return;
  WaitForEmptyBuffer("wakes a futex", location);
  for (Cpu& cpu : current_model->machine.cpus) {
    if (cpu.futex == cell.address) cpu.futex = nullptr;
  }
}

void Spin(SourceLocation location) {
  Require(IsOnModeledThread(), "a lock is still held outside the modeled threads");
  if (GetCurrentCpu().memory_unchanged != 0) {
    WaitToRun({.precondition = Precondition::kMemoryChange, .verb = "spins", .location = location});
  }
  GetCurrentCpu().memory_unchanged = 1;
}

void EndSpin() {
  if (IsOnModeledThread()) GetCurrentCpu().memory_unchanged = 0;
}

void AdvanceClock() {
  if (IsOnModeledThread()) GetCurrentCpu().now += kClockStep;
}

}  // namespace weft::verify

// The BUILD file renames clock_gettime to this function.
extern "C" int ReadModeledClock(clockid_t /*clock*/, timespec* now) noexcept {
  using namespace weft;  // NOLINT(google-build-using-namespace)
  *now = ToTimespec(verify::IsOnModeledThread() ? verify::GetCurrentCpu().now : 0);
  return 0;
}

namespace weft::internal {

void Fatal(const char* format, ...) { verify::Fail(format); }
void ReportCheckFailure(const char* condition, const char* /*file*/, int /*line*/) {
  verify::Fail(condition);
}

}  // namespace weft::internal
