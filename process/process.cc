#include "weft/process/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/base/start_thread.h"
#include "weft/process/internal/child.h"
#include "weft/process/internal/spawn.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/future.h"

namespace weft {
namespace {

absl::Status AnnotateWithProgram(const char* operation, const std::string& program,
                                 const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(operation, " \"", absl::Utf8SafeCEscape(program), "\": ", status.message())};
}

}  // namespace

struct Process::State {
  State(Context start_context, std::string program_name, internal::SpawnedChild spawned)
      : context(std::move(start_context)),
        program(std::move(program_name)),
        child(spawned.pid),
        pipes(std::move(spawned.pipes)) {}

  ~State() {
    child.Kill(absl::CancelledError("the Process was destroyed"));
    child.WaitUntilReaped(Context::Background()).IgnoreError();
    if (monitor_thread) Blocking([&] { pthread_join(*monitor_thread, nullptr); });
  }

  // Returns once the child has been reaped.
  static void KillWhenContextEnds(State& self) {
    if (self.child.WaitUntilReaped(self.context).ok()) return;
    self.child.Kill(self.context.status());
    self.child.WaitUntilReaped(Context::Background()).IgnoreError();
  }

  absl::Status StartMonitor() {
    if (internal::GetContextState(context) == nullptr) return absl::OkStatus();
    if (internal::CurrentGoroutine() != nullptr) {
      monitor_goroutine = Async([this] { KillWhenContextEnds(*this); });
      return absl::OkStatus();
    }
    pthread_t thread{};
    if (const int error = internal::StartHelperThread<&KillWhenContextEnds>(
            thread, *this, internal::HelperKind::kUsesProgramObjects)) {
      return absl::ErrnoToStatus(error, "cannot start a thread to watch the context");
    }
    monitor_thread = thread;
    return absl::OkStatus();
  }

  net::Conn& GetPipe(int fd, const char* name) {
    if (!pipes[fd]) internal::Fatal("Process::%s needs `.%s = Stdio::kPipe`", name, name);
    return *pipes[fd];
  }

  const Context context;
  const std::string program;
  internal::Child child;
  internal::StandardPipes pipes;
  // One of these runs KillWhenContextEnds, unless `context` never ends.
  std::optional<pthread_t> monitor_thread;
  Future<void> monitor_goroutine;  // Declared last, because its destructor waits for it.
};

absl::StatusOr<Process> Process::Start(const Context& context,
                                       const std::vector<std::string>& arguments,
                                       const ProcessOptions& options) {
  internal::CheckNotSimulated("Process::Start");
  if (arguments.empty()) return absl::InvalidArgumentError("start: `arguments` is empty");
  const auto annotate = [&](const absl::Status& status) {
    return AnnotateWithProgram("start", arguments[0], status);
  };
  if (context.done()) return annotate(context.status());
  absl::StatusOr<internal::SpawnedChild> spawned = internal::SpawnChild(arguments, options);
  if (!spawned.ok()) return annotate(spawned.status());
  auto state = std::make_unique<State>(context, arguments[0], *std::move(spawned));
  if (const absl::Status status = state->StartMonitor(); !status.ok()) return annotate(status);
  return Process(std::move(state));
}

Process::Process(std::unique_ptr<State> state) : state_(std::move(state)) {}
Process::Process(Process&& other) noexcept = default;
Process& Process::operator=(Process&& other) noexcept = default;
Process::~Process() = default;

Process::State& Process::state() const {
  if (state_ == nullptr) internal::Fatal("a Process was used after it had been moved from");
  return *state_;
}

pid_t Process::pid() const { return state().child.pid(); }

net::Conn& Process::input() const { return state().GetPipe(STDIN_FILENO, "input"); }
net::Conn& Process::output() const { return state().GetPipe(STDOUT_FILENO, "output"); }
net::Conn& Process::error() const { return state().GetPipe(STDERR_FILENO, "error"); }

absl::Status Process::Wait() const { return Wait(Context::Background()); }

absl::Status Process::Wait(const Context& context) const {
  absl::Status status = state().child.WaitUntilReaped(context);
  if (status.ok()) status = state().child.GetExit()->status;
  return AnnotateWithProgram("process", state().program, status);
}

std::optional<int> Process::exit_code() const {
  return state().child.GetExit().and_then(
      [](const internal::ChildExit& exit) { return exit.code; });
}

std::optional<int> Process::termination_signal() const {
  return state().child.GetExit().and_then(
      [](const internal::ChildExit& exit) { return exit.signal; });
}

absl::Status Process::SendSignal(int signal) const {
  return AnnotateWithProgram("signal", state().program, state().child.SendSignal(signal));
}

absl::StatusOr<std::string> RunProcess(const Context& context,
                                       const std::vector<std::string>& arguments,
                                       ProcessOptions options, std::size_t max_output_bytes) {
  const std::variant<Stdio, int> pipe = Stdio::kPipe;
  if (options.input == pipe || options.error == pipe) {
    return absl::InvalidArgumentError(
        "RunProcess cannot serve a pipe for `input` or `error`; use Process::Start");
  }
  options.output = pipe;
  const absl::StatusOr<Process> process = Process::Start(context, arguments, options);
  if (!process.ok()) return process.status();

  absl::StatusOr<std::string> output = process->output().ReadAll(context, max_output_bytes);
  if (!output.ok()) return AnnotateWithProgram("process", arguments[0], output.status());
  if (absl::Status status = process->Wait(); !status.ok()) return status;
  return output;
}

}  // namespace weft
