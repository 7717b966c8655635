#include "weft/examples/servers/server_main.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <print>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "gflags/gflags.h"
#include "glog/logging.h"

DEFINE_string(listen, "", "host:port to listen on; port 0 selects a free port");
DEFINE_int32(procs, 0, "number of processors; 0 selects the default");
DEFINE_int32(max_connections, examples::ServerOptions().max_connections,
             "maximum number of clients served at once; further clients wait");
DEFINE_string(grace, "5s", "how long work in progress may take after SIGTERM");

namespace examples {
namespace {

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void ParseFlags(int argc, char** argv, const char* usage, const char* default_address) {
  gflags::SetUsageMessage(usage);
  gflags::SetCommandLineOptionWithMode("listen", default_address, gflags::SET_FLAGS_DEFAULT);
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  if (argc > 1) RequireFlag(false, absl::StrCat("unexpected argument '", argv[1], "'; see --help"));
  RequireFlag(FLAGS_max_connections > 0, "--max_connections must be at least 1");
}

void RequireFlag(bool condition, const std::string& message) {
  if (condition) return;
  std::println(stderr, "{}", message);
  std::exit(2);
}

weft::Duration ParseDurationFlag(const char* name, const std::string& text) {
  absl::Duration duration;
  const std::string normalized = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{" ", ""}});
  RequireFlag(
      absl::ParseDuration(normalized, &duration) && duration > absl::ZeroDuration() &&
          duration <= absl::Hours(24 * 365),
      absl::StrCat("--", name, " is '", text, "'; it must be a positive duration of at most a ",
                   "year, such as 30s or 250ms"));
  return absl::ToChronoNanoseconds(duration);
}

void ListenUntilSignal(const ServeFunction& serve) {
  const ServerOptions options = {.max_connections = FLAGS_max_connections,
                                 .grace_period = ParseDurationFlag("grace", FLAGS_grace)};
  RaiseDescriptorLimit();
  weft::Main({.procs = FLAGS_procs}, [&] {
    const weft::SignalWatcher signals{SIGINT, SIGTERM};
    absl::StatusOr<weft::net::Listener> listener = weft::net::Listen("tcp", FLAGS_listen);
    if (!listener.ok()) {
      std::println(stderr, "{}", listener.status().message());
      return 1;
    }
    std::println("listening on {}", listener->address());
    std::fflush(stdout);

    const weft::CancelScope stop(weft::Context::Background());
    weft::WaitGroup signal_waiter;
    signal_waiter.Go([&] {
      signals.chan().Recv(stop.context()).IgnoreError();
      stop.Cancel();
    });
    const absl::Status status = serve(stop.context(), *listener, options);
    stop.Cancel();
    if (!status.ok()) std::println(stderr, "{}", status.message());
    // The end of the grace period is a normal way to stop.
    return status.ok() || absl::IsDeadlineExceeded(status) ? 0 : 1;
  });
}

void ServeUntilSignal(const Handler& handler) {
  ListenUntilSignal(
      [&](const weft::Context& stop, weft::net::Listener& listener, const ServerOptions& options) {
        Serve(stop, listener, options, handler);
        return absl::OkStatus();
      });
}

}  // namespace examples
