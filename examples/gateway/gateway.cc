// An HTTPS gateway that numbers each request in Redis, with hiredis, and forwards it with libcurl.

#include <curl/curl.h>
#include <hiredis/hiredis.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <memory>
#include <print>
#include <string>

#include "absl/strings/str_cat.h"
#include "gflags/gflags.h"
#include "weft/net/http/http.h"
#include "weft/net/net.h"
#include "weft/net/tls/tls.h"
#include "weft/weft.h"

DEFINE_string(listen, "127.0.0.1:8443", "host:port to listen on");
DEFINE_string(certificate, "gateway.pem", "PEM file with the certificate chain and its key");
DEFINE_string(upstream, "http://127.0.0.1:8080", "the server to forward requests to");
DEFINE_uint32(redis_port, 6379, "the port of the Redis server on 127.0.0.1");
DEFINE_uint32(timeout_ms, 2000, "the time limit of a request");
DEFINE_uint32(header_timeout_s, 10, "the time limit of a client's handshake and header");

namespace http = weft::net::http;
using weft::Context, weft::net::LibraryScope;
using Curl = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using Redis = std::unique_ptr<redisContext, decltype(&redisFree)>;

static absl::StatusOr<Curl> OpenCurl(const Context& /*context*/) {
  const curl_write_callback append = [](char* data, size_t /*size*/, size_t count, void* body) {
    return static_cast<std::string*>(body)->append(data, count).size() <= (1 << 20) ? count : 0;
  };
  Curl curl(curl_easy_init(), curl_easy_cleanup);
  if (curl == nullptr) return absl::ResourceExhaustedError("curl_easy_init failed");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  return curl;
}

static absl::StatusOr<Redis> ConnectToRedis(const Context& /*context*/) {
  Redis redis(redisConnect("127.0.0.1", static_cast<int>(FLAGS_redis_port)), redisFree);
  if (redis == nullptr || redis->err != 0) return absl::UnavailableError("cannot reach Redis");
  return redis;
}

struct Gateway {
  absl::Status Serve(http::Request& request, http::Response& response) {
    const weft::CancelScope timeout(request.context(), absl::Milliseconds(FLAGS_timeout_ms));
    const Context context = timeout.context();
    const LibraryScope scope(context, {.allow_migration = true, .batch_sends = !uses_openssl});
    absl::Status status = AddRequestNumber(context, response);
    if (status.ok()) status = Forward(context, request, response);
    if (status.ok()) return status;
    ++failure_count;
    return context.done() ? response.SendError(504) : response.SendError(502, status.message());
  }

  absl::Status AddRequestNumber(const Context& context, http::Response& response) {
    auto redis = redis_pool.Acquire(context);
    if (!redis.ok()) return redis.status();
    const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
        static_cast<redisReply*>(redisCommand((*redis)->get(), "INCR requests")), freeReplyObject);
    if (reply == nullptr || reply->type != REDIS_REPLY_INTEGER) {
      redis->Discard();
      return absl::UnavailableError("the Redis command failed");
    }
    response.SetHeader("X-Request-Number", absl::StrCat(reply->integer));
    return absl::OkStatus();
  }

  absl::Status Forward(const Context& context, http::Request& request, http::Response& response) {
    std::string url = absl::StrCat(FLAGS_upstream, request.raw_path()), body;
    if (!request.query().empty()) absl::StrAppend(&url, "?", request.query());
    auto curl = curl_pool.Acquire(context);
    if (!curl.ok()) return curl.status();
    curl_easy_setopt((*curl)->get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt((*curl)->get(), CURLOPT_WRITEDATA, &body);
    const CURLcode code = curl_easy_perform((*curl)->get());
    if (code != CURLE_OK) return absl::UnavailableError(curl_easy_strerror(code));
    long status_code = 0;
    curl_easy_getinfo((*curl)->get(), CURLINFO_RESPONSE_CODE, &status_code);
    response.SetStatus(static_cast<int>(status_code));
    return response.Write(context, body);
  }

  weft::ConnectionPool<Redis> redis_pool{{.capacity = 64, .connect = ConnectToRedis}};
  weft::ConnectionPool<Curl> curl_pool{{.capacity = 64, .connect = OpenCurl}};
  std::atomic<long> failure_count = 0;
  const bool uses_openssl = !FLAGS_upstream.starts_with("http:");
};

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  std::signal(SIGPIPE, SIG_IGN);  // hiredis sends with write(2).
  curl_global_init(CURL_GLOBAL_DEFAULT);
  weft::Main([] {
    const weft::SignalScope stop(Context::Background(), {SIGINT, SIGTERM});
    Gateway gateway;
    http::Mux mux;
    mux.Handle("GET /", std::bind_front(&Gateway::Serve, &gateway));
    mux.Handle("GET /metrics", [&](http::Request& /*request*/, http::Response& response) {
      return response.Write(absl::StrCat(weft::ToPrometheus(weft::ReadStats()), "gateway_failures ",
                                         gateway.failure_count.load(), "\n"));
    });
    const std::chrono::seconds timeout(FLAGS_header_timeout_s);
    const auto tls = weft::net::tls::ServerConfig::Load(FLAGS_certificate, FLAGS_certificate,
                                                        {.handshake_timeout = timeout});
    absl::Status status = tls.status();
    const http::ServerOptions options{.tls = tls.ok() ? &*tls : nullptr, .header_timeout = timeout};
    if (status.ok()) status = http::ListenAndServe(stop.context(), FLAGS_listen, mux, options);
    if (!status.ok()) std::println(stderr, "{}", status.message());
    return status.ok() ? 0 : 1;
  });
}
