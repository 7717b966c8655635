#include "weft/examples/servers/kv.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "weft/examples/servers/resp.h"

namespace examples {
namespace {

// Replies are buffered, up to this size, while more requests can be read without waiting.
constexpr std::size_t kMaxBufferedReplyBytes = 64 << 10;
constexpr std::size_t kUnlimited = SIZE_MAX;

using Arguments = std::span<std::string>;

// A web page can make a browser send an HTTP request to this port, whose body would run as inline
// commands. Each such request has one of these lines before its body.
bool IsPartOfHttpRequest(const resp::Command& command) {
  return absl::EqualsIgnoreCase(command[0], "post") || absl::EqualsIgnoreCase(command[0], "host:");
}

class ClientSession {
 public:
  ClientSession(KvServer& server, weft::net::Conn& conn, const Shutdown& shutdown)
      : server_(server), conn_(conn), shutdown_(shutdown), read_scope_(shutdown.begun) {}

  void Run() {
    resp::CommandReader requests(conn_, read_scope_.context(), server_.options.max_request_bytes,
                                 /*before_blocking_read=*/[this] { FlushReplies(); });
    for (resp::Command command; !is_quitting_ && !write_failed_;) {
      if (replies_.size() > kMaxBufferedReplyBytes) FlushReplies();
      const absl::Status status = requests.Read(command);
      if (absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status)) {
        resp::AppendError(replies_, absl::StrCat("Protocol error: ", status.message()));
        is_quitting_ = true;
      }
      if (!status.ok()) break;
      if (command.empty()) continue;
      if (IsPartOfHttpRequest(command)) {
        replies_.clear();
        break;
      }
      ExecuteCommand(command);
    }
    EndSubscriptions();
    if (write_failed_ || (!is_quitting_ && replies_.empty())) return;
    conn_.SetWriteDeadline(weft::Now() + server_.options.timeout);
    WriteAndLinger(conn_, shutdown_.forced, replies_);
  }

 private:
  struct CommandSpec {
    std::string_view name;
    std::size_t min_arguments;
    std::size_t max_arguments;
    void (ClientSession::*handler)(Arguments);
    bool allowed_while_subscribed = false;
  };

  void FlushReplies() {
    const weft::Time deadline = weft::Now() + server_.options.timeout;
    conn_.SetReadDeadline(channels_.empty() ? deadline : weft::kNoDeadline);
    if (replies_.empty()) return;
    if (queue_.has_value()) {
      queue_->Push(replies_);
    } else if (!Write(shutdown_.forced, replies_)) {
      write_failed_ = true;
      read_scope_.Cancel();
    }
    replies_.clear();
  }

  bool Write(const weft::Context& context, std::string_view bytes) {
    conn_.SetWriteDeadline(weft::Now() + server_.options.timeout);
    return conn_.Write(context, bytes).ok();
  }

  void ExecuteCommand(resp::Command& command) {
    static constexpr std::array<CommandSpec, 11> kCommands = {{
        {"get", 1, 1, &ClientSession::Get},
        {"set", 2, 2, &ClientSession::Set},
        {"incr", 1, 1, &ClientSession::Increment},
        {"del", 1, kUnlimited, &ClientSession::Delete},
        {"ping", 0, 1, &ClientSession::Ping, true},
        {"echo", 1, 1, &ClientSession::Ping},
        {"publish", 2, 2, &ClientSession::Publish},
        {"subscribe", 1, kUnlimited, &ClientSession::Subscribe, true},
        {"unsubscribe", 0, kUnlimited, &ClientSession::Unsubscribe, true},
        {"config", 2, 2, &ClientSession::Config},
        {"quit", 0, 0, &ClientSession::Quit, true},
    }};
    const std::string_view name = std::string_view(command[0]).substr(0, 128);
    const Arguments arguments = std::span(command).subspan(1);
    const auto* spec = std::ranges::find_if(kCommands, [&](const CommandSpec& candidate) {
      return absl::EqualsIgnoreCase(candidate.name, name);
    });
    if (spec == kCommands.end()) {
      resp::AppendError(replies_, absl::StrCat("unknown command '", name, "'"));
    } else if (arguments.size() < spec->min_arguments || arguments.size() > spec->max_arguments) {
      resp::AppendError(replies_, absl::StrCat("wrong number of arguments for '", spec->name, "'"));
    } else if (!channels_.empty() && !spec->allowed_while_subscribed) {
      resp::AppendError(replies_,
                        absl::StrCat("'", spec->name, "' cannot be used while subscribed"));
    } else {
      (this->*spec->handler)(arguments);
    }
  }

  void Get(Arguments arguments) {
    const std::optional<std::string> value = server_.table.Get(arguments[0]);
    if (value.has_value()) return resp::AppendBulk(replies_, *value);
    replies_ += resp::kNull;
  }

  void Set(Arguments arguments) {
    server_.table.Set(std::move(arguments[0]), std::move(arguments[1]));
    replies_ += resp::kOk;
  }

  void Increment(Arguments arguments) {
    const absl::StatusOr<std::int64_t> value = server_.table.Increment(arguments[0]);
    if (value.ok()) return resp::AppendInteger(replies_, *value);
    resp::AppendError(replies_, value.status().message());
  }

  void Delete(Arguments keys) {
    const auto erase = [&](const std::string& key) { return server_.table.Delete(key); };
    resp::AppendInteger(replies_, std::ranges::count_if(keys, erase));
  }

  void Ping(Arguments arguments) {
    if (!channels_.empty()) {
      resp::AppendArrayHeader(replies_, 2);
      resp::AppendBulk(replies_, "pong");
    } else if (arguments.empty()) {
      replies_ += "+PONG\r\n";
      return;
    }
    resp::AppendBulk(replies_, arguments.empty() ? std::string_view() : arguments[0]);
  }

  // redis-benchmark asks whether the server writes to disk.
  void Config(Arguments arguments) {
    if (!absl::EqualsIgnoreCase(arguments[0], "get")) {
      return resp::AppendError(replies_, "only CONFIG GET is supported");
    }
    const bool is_save = absl::EqualsIgnoreCase(arguments[1], "save");
    const bool is_known = is_save || absl::EqualsIgnoreCase(arguments[1], "appendonly");
    resp::AppendArrayHeader(replies_, is_known ? 2 : 0);
    if (!is_known) return;
    resp::AppendBulk(replies_, arguments[1]);
    resp::AppendBulk(replies_, is_save ? "" : "no");
  }

  void Quit(Arguments /*arguments*/) {
    replies_ += resp::kOk;
    is_quitting_ = true;
  }

  void Publish(Arguments arguments) {
    std::string message;
    resp::AppendArrayHeader(message, 3);
    resp::AppendBulk(message, "message");
    for (const std::string& argument : arguments) resp::AppendBulk(message, argument);
    resp::AppendInteger(replies_, server_.broker.Publish(arguments[0], message));
  }

  void Subscribe(Arguments channels) {
    if (!queue_.has_value()) StartWriter();
    for (const std::string& channel : channels) {
      channels_.insert(channel);
      AppendConfirmation("subscribe", &channel);
      server_.broker.Subscribe(channel, *queue_, std::exchange(replies_, {}));
    }
  }

  void Unsubscribe(Arguments arguments) {
    std::vector<std::string> channels(arguments.begin(), arguments.end());
    if (arguments.empty()) channels.assign(channels_.begin(), channels_.end());
    if (channels.empty()) AppendConfirmation("unsubscribe", nullptr);
    for (const std::string& channel : channels) {
      if (channels_.erase(channel) != 0) server_.broker.Unsubscribe(channel, *queue_);
      AppendConfirmation("unsubscribe", &channel);
    }
  }

  void AppendConfirmation(std::string_view kind, const std::string* channel) {
    resp::AppendArrayHeader(replies_, 3);
    resp::AppendBulk(replies_, kind);
    if (channel == nullptr) {
      replies_ += resp::kNull;
    } else {
      resp::AppendBulk(replies_, *channel);
    }
    resp::AppendInteger(replies_, std::ssize(channels_));
  }

  // A message can be published at any time, so from now on a second goroutine does all writes.
  void StartWriter() {
    queue_.emplace(shutdown_.forced);
    writer_.Go([this] {
      for (std::string bytes; !(bytes = queue_->PopAll()).empty();) {
        if (!Write(queue_->context(), bytes)) break;
      }
      read_scope_.Cancel();
    });
  }

  void EndSubscriptions() {
    if (!queue_.has_value()) return;
    for (const std::string& channel : channels_) server_.broker.Unsubscribe(channel, *queue_);
    queue_->Push(std::exchange(replies_, {}));
    queue_->Close();
    writer_.Wait();
  }

  KvServer& server_;
  weft::net::Conn& conn_;
  const Shutdown& shutdown_;
  const weft::CancelScope read_scope_;
  std::string replies_;
  bool is_quitting_ = false;
  bool write_failed_ = false;

  std::set<std::string> channels_;
  std::optional<SubscriberQueue> queue_;
  weft::WaitGroup writer_;
};

}  // namespace

void KvServer::Serve(weft::net::Conn& conn, const Shutdown& shutdown) {
  ClientSession(*this, conn, shutdown).Run();
}

}  // namespace examples
