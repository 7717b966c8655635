#include "weft/verify/explorer.h"

#include <alloca.h>
#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "weft/verify/model_state.h"

namespace weft::verify {
namespace {

constexpr std::size_t kStackBytes = 64 << 10;
// This many bytes below the live stack are zeroed before each step. Otherwise stale data would make
// equal states compare as different.
constexpr std::size_t kZeroedBytes = 4 << 10;

// A thread that is suspended before a step.
struct ThreadSnapshot {
  std::string_view stack;
  ucontext_t context;
  Step step;
};

struct Fiber {
  char* top() { return stack.data() + stack.size(); }

  alignas(16) std::array<char, kStackBytes> stack{};
  const char* live_begin = nullptr;  // The lowest byte of `stack` that is in use.
  ucontext_t context{};
  Step step;
  // Maps the contents of the live stack to an index in `snapshots`.
  std::unordered_map<std::string, std::uint32_t> snapshot_indexes;
  std::deque<ThreadSnapshot> snapshots;
};

class Explorer {
 public:
  Explorer(Model& model, const std::vector<ThreadBody>& bodies, const ThreadBody& at_end)
      : model_(model), bodies_(bodies), at_end_(at_end), fibers_(bodies.size() + 1) {}

  ExploreResult Run() {
    const std::string initial = SaveState();
    for (int thread = 0; thread < model_.thread_count && !failed(); ++thread) StartThread(thread);
    VisitState();
    RestoreState(initial);
    result_.state_count = visited_.size();
    return result_;
  }

  // This spills every callee-saved register, so that the stack alone identifies the thread's state.
  [[gnu::noinline]] void Suspend(const Step& step) {
    __builtin_unwind_init();
    Fiber& fiber = fibers_[model_.running_thread];
    fiber.step = step;
    fiber.live_begin = static_cast<const char*>(alloca(1));
    swapcontext(&fiber.context, &explorer_context_);
    asm volatile("" ::: "memory");  // Prevents a tail call.
  }

  [[noreturn]] void AbortExploration(const char* failure) {
    result_.failure = failure;
    setcontext(&explorer_context_);
    std::abort();
  }

  static inline Explorer* current = nullptr;

 private:
  bool failed() const { return !result_.failure.empty(); }
  Cpu& GetCpu(int thread) { return model_.machine.cpus[thread]; }
  const ThreadSnapshot& GetSnapshot(int thread) {
    return fibers_[thread].snapshots[GetCpu(thread).snapshot_index];
  }

  std::string SaveState() const {
    std::string state;
    state.reserve(sizeof(MachineState) + model_.shared.size());
    state.append(reinterpret_cast<const char*>(&model_.machine), sizeof(MachineState));
    state.append(reinterpret_cast<const char*>(model_.shared.data()), model_.shared.size());
    return state;
  }

  void RestoreState(const std::string& state) {
    std::memcpy(static_cast<void*>(&model_.machine), state.data(), sizeof(MachineState));
    std::memcpy(model_.shared.data(), state.data() + sizeof(MachineState), model_.shared.size());
  }

  void StartFiber(Fiber& fiber, void (*entry)()) {
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = kStackBytes};
    fiber.context.uc_link = &explorer_context_;
    makecontext(&fiber.context, entry, 0);
    swapcontext(&explorer_context_, &fiber.context);
  }

  void StartThread(int thread) {
    Fiber& fiber = fibers_[thread];
    model_.running_thread = thread;
    StartFiber(fiber, [] {
      current->Suspend({});
      current->bodies_[current_model->running_thread]();
      current->Suspend({.precondition = Step::Precondition::kThreadEnded, .location = {}});
    });
    SaveSnapshot(thread);
  }

  void RunStep(int thread) {
    Fiber& fiber = fibers_[thread];
    const ThreadSnapshot& snapshot = GetSnapshot(thread);
    char* const live_begin = fiber.top() - snapshot.stack.size();
    std::memset(live_begin - kZeroedBytes, 0, kZeroedBytes);
    snapshot.stack.copy(live_begin, snapshot.stack.size());
    fiber.context = snapshot.context;
    model_.running_thread = thread;
    swapcontext(&explorer_context_, &fiber.context);
    SaveSnapshot(thread);
  }

  void SaveSnapshot(int thread) {
    model_.running_thread = -1;
    if (failed()) return;
    Fiber& fiber = fibers_[thread];
    const bool has_ended = fiber.step.precondition == Step::Precondition::kThreadEnded;
    const char* const top = fiber.top();
    const auto [entry, is_new] = fiber.snapshot_indexes.try_emplace(
        std::string(has_ended ? top : fiber.live_begin, top), fiber.snapshots.size());
    if (is_new) fiber.snapshots.push_back({entry->first, fiber.context, fiber.step});
    GetCpu(thread).snapshot_index = entry->second;
  }

  // Explores every successor of the current state, unless that state has already been visited.
  void VisitState() {
    if (failed()) return;
    const std::string state = SaveState();
    if (!visited_.insert(std::hash<std::string>()(state)).second) return;
    bool all_blocked = true;
    bool has_ended = true;
    for (int thread = 0; thread < model_.thread_count; ++thread) {
      const Step& step = GetSnapshot(thread).step;
      const Model::Readiness readiness = model_.GetReadiness(thread, step);
      has_ended &= step.precondition == Step::Precondition::kThreadEnded;
      all_blocked &= readiness != Model::Readiness::kReady && GetCpu(thread).buffered_count == 0;
      if (readiness != Model::Readiness::kBlocked) {
        RunStep(thread);
        if (!VisitSuccessor(state, thread, step)) return;
      }
      if (GetCpu(thread).buffered_count > 0) {
        model_.FlushOldestStore(thread);
        if (!VisitSuccessor(state, thread, {.verb = "flushes a store", .location = {}})) return;
      }
    }
    if (all_blocked && has_ended) StartFiber(fibers_.back(), [] { current->at_end_(); });
    if (all_blocked && !has_ended) result_.failure = kDeadlock;
  }

  // Explores the result of `step`, and restores `state`. Returns false if that finds a failure.
  bool VisitSuccessor(const std::string& state, int thread, const Step& step) {
    VisitState();
    RestoreState(state);
    if (!failed()) return true;
    result_.trace.insert(0, "thread " + std::to_string(thread) + " " + step.verb + " " +
                                step.location.file_name() + ":" +
                                std::to_string(step.location.line()) + "\n");
    return false;
  }

  Model& model_;
  const std::vector<ThreadBody>& bodies_;
  const ThreadBody& at_end_;
  std::vector<Fiber> fibers_;  // The last fiber runs `at_end_`.
  ucontext_t explorer_context_{};
  std::unordered_set<std::size_t> visited_;
  ExploreResult result_;
};

}  // namespace

void WaitToRun(const Step& step) { Explorer::current->Suspend(step); }

void Fail(const char* failure) {
  if (Explorer::current != nullptr) Explorer::current->AbortExploration(failure);
  std::fprintf(stderr, "before the exploration: %s\n", failure);
  std::abort();
}

ExploreResult ExploreBytes(std::span<std::byte> shared, const std::vector<ThreadBody>& threads,
                           const ThreadBody& at_end, const ExploreOptions& options) {
  Require(std::ssize(threads) <= kMaxThreads, "the number of threads exceeds kMaxThreads");
  Model model;
  model.shared = shared;
  model.options = options;
  model.thread_count = static_cast<int>(threads.size());
  Explorer explorer(model, threads, at_end);
  current_model = &model;
  Explorer::current = &explorer;
  ExploreResult result = explorer.Run();
  Explorer::current = nullptr;
  current_model = nullptr;
  if (options.fault.kind != Fault::Kind::kNone && !model.fault_injected) {
    result.failure = "the injected fault matches no operation that ran";
  }
  return result;
}

}  // namespace weft::verify
