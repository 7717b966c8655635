#include "weft/net/tls/tls.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/net/http/http.h"
#include "weft/net/test_support.h"
#include "weft/net/tls/internal/openssl.h"

namespace weft::net::tls {
namespace {

using internal::OpenSslPtr;

std::string TakeText(BIO* bio) {
  std::string text(BIO_ctrl_pending(bio), '\0');
  BIO_read(bio, text.data(), static_cast<int>(text.size()));
  return text;
}

// Returns a self-signed certificate for the host `name` and for 127.0.0.1.
Certificate MakeCertificate(const std::string& name, long seconds_until_expiry = 3600) {
  const OpenSslPtr<EVP_PKEY> key(EVP_EC_gen("P-256"));
  const OpenSslPtr<X509> certificate(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_NAME* const subject = X509_NAME_new();
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_subject_name(certificate.get(), subject);
  X509_set_issuer_name(certificate.get(), subject);
  X509_NAME_free(subject);
  X509_EXTENSION* const names = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                                                    ("IP:127.0.0.1,DNS:" + name).c_str());
  X509_add_ext(certificate.get(), names, -1);
  X509_EXTENSION_free(names);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), seconds_until_expiry);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());

  const OpenSslPtr<BIO> output(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(output.get(), certificate.get());
  std::string chain = TakeText(output.get());
  PEM_write_bio_PrivateKey(output.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return {.chain_pem = std::move(chain), .private_key_pem = TakeText(output.get())};
}

// A server with a certificate for "a.test", and a client that trusts it.
struct Configs {
  Certificate certificate = MakeCertificate("a.test");
  ServerConfig server = ValueOrDie(ServerConfig::Create({.certificates = {certificate}}));
  ClientConfig client = ValueOrDie(ClientConfig::Create({.root_ca_pem = certificate.chain_pem}));
};

struct Ends {
  absl::StatusOr<Conn> client;
  absl::StatusOr<Conn> server;
};

Ends RunHandshake(const ClientConfig& client, const ServerConfig& server,
                  std::string_view server_name = "a.test",
                  std::pair<net::Conn, net::Conn> transports = Pipe()) {
  Ends ends;
  WaitGroup group;
  group.Go([&] {
    ends.server = Conn::Server(Context::Background(), std::move(transports.second), server);
  });
  ends.client =
      Conn::Client(Context::Background(), std::move(transports.first), server_name, client);
  group.Wait();
  return ends;
}

std::string ReadRest(Stream& stream) { return ValueOrDie(stream.ReadAll(SIZE_MAX)); }

WEFT_TEST(TlsTest, IsFullDuplexOverEachStreamTypeAndVersion) {
  const std::string data = MakeTestData(600'000);
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const Configs configs;
    SSL_CTX_set_max_proto_version(configs.client.native_handle(), version);
    ForEachStreamType([&](net::Conn& local, net::Conn& peer) {
      Ends ends = RunHandshake(configs.client, configs.server, "a.test",
                               {std::move(local), std::move(peer)});
      ASSERT_OK(ends.client.status());
      EXPECT_EQ(SSL_version(ends.client->native_handle()), version);
      WaitGroup group;
      group.Go([&] {
        EXPECT_OK(Copy(*ends.server, *ends.server));
        EXPECT_OK(ends.server->Close());
      });
      group.Go([&] {
        std::size_t bytes_written = 0;
        EXPECT_OK(ends.client->WriteV({"<", "", data, ">", ""}, &bytes_written));
        EXPECT_EQ(bytes_written, data.size() + 2);
        EXPECT_OK(ends.client->CloseWrite());
        EXPECT_TRUE(HasStatus(ends.client->Write("x"), StatusCode::kFailedPrecondition));
      });
      EXPECT_TRUE(ReadRest(*ends.client) == "<" + data + ">");
    });
  }
}

WEFT_TEST(TlsTest, VerifiesServerByDefault) {
  const Configs configs;
  const auto connect = [&](const ClientConfig& client, std::string_view name) {
    return RunHandshake(client, configs.server, name).client.status();
  };
  for (const std::string_view name : {"a.test", "A.test.", "127.0.0.1"}) {
    EXPECT_OK(connect(configs.client, name));
  }
  for (const std::string_view name : {"b.test", "127.0.0.2"}) {
    EXPECT_TRUE(HasStatus(connect(configs.client, name), StatusCode::kUnauthenticated, "mismatch"));
  }
  for (const std::string_view name : {std::string_view(""), {".test"}, {"a.test\0b", 8}}) {
    EXPECT_TRUE(HasStatus(connect(configs.client, name), StatusCode::kInvalidArgument));
  }
  EXPECT_TRUE(HasStatus(connect(ClientConfig::GetDefault(), "a.test"), StatusCode::kUnauthenticated,
                        "self-signed"));
  EXPECT_OK(connect(ValueOrDie(ClientConfig::Create({.insecure_skip_verify = true})), "b.test"));

  const Certificate expired = MakeCertificate("a.test", -60);
  const Ends ends =
      RunHandshake(ValueOrDie(ClientConfig::Create({.root_ca_pem = expired.chain_pem})),
                   ValueOrDie(ServerConfig::Create({.certificates = {expired}})));
  EXPECT_TRUE(HasStatus(ends.client, StatusCode::kUnauthenticated, "expired"));
  EXPECT_TRUE(HasStatus(ends.server, StatusCode::kUnavailable, "alert"));
}

WEFT_TEST(TlsTest, SelectsCertificateAndProtocol) {
  const Certificate first = MakeCertificate("a.test");
  const Certificate second = MakeCertificate("*.b.test");
  const ServerConfig server = ValueOrDie(
      ServerConfig::Create({.certificates = {first, second}, .alpn_protocols = {"one", "two"}}));
  const auto connect = [&](std::string_view name, std::vector<std::string> protocols) {
    return RunHandshake(
        ValueOrDie(ClientConfig::Create({.root_ca_pem = first.chain_pem + second.chain_pem,
                                         .alpn_protocols = std::move(protocols)})),
        server, name);
  };
  const Ends named = connect("www.b.test", {"three", "two", "one"});
  ASSERT_OK(named.client.status());
  EXPECT_EQ(named.client->peer_subject(), "CN=*.b.test");
  EXPECT_EQ(named.server->server_name(), "www.b.test");
  EXPECT_EQ(named.client->alpn_protocol(), "one");
  EXPECT_EQ(named.server->alpn_protocol(), "one");

  const Ends unnamed = connect("127.0.0.1", {});
  ASSERT_OK(unnamed.client.status());
  EXPECT_EQ(unnamed.client->peer_subject(), "CN=a.test");
  EXPECT_EQ(unnamed.server->server_name(), "");
  EXPECT_EQ(unnamed.server->alpn_protocol(), "");
  EXPECT_TRUE(HasStatus(connect("a.test", {"three"}).client, StatusCode::kUnavailable,
                        "no application protocol"));
}

WEFT_TEST(TlsTest, VerifiesClientCertificate) {
  const Certificate certificate = MakeCertificate("a.test");
  const Certificate trusted = MakeCertificate("client.test");
  const ServerConfig server = ValueOrDie(
      ServerConfig::Create({.certificates = {certificate}, .client_ca_pem = trusted.chain_pem}));
  const auto accept = [&](std::optional<Certificate> presented) {
    const ClientOptions options = {.root_ca_pem = certificate.chain_pem,
                                   .certificate = std::move(presented)};
    return RunHandshake(ValueOrDie(ClientConfig::Create(options)), server).server;
  };
  EXPECT_EQ(ValueOrDie(accept(trusted)).peer_subject(), "CN=client.test");
  EXPECT_TRUE(HasStatus(accept(MakeCertificate("client.test")), StatusCode::kUnauthenticated));
  EXPECT_TRUE(HasStatus(accept(std::nullopt), StatusCode::kUnauthenticated));
}

TEST(TlsTest, ReportsInvalidOptions) {
  const Certificate valid = MakeCertificate("a.test");
  const Certificate other = MakeCertificate("a.test");
  const Certificate mismatched = {valid.chain_pem, other.private_key_pem};
  const std::string truncated = valid.chain_pem + other.chain_pem.substr(0, 100);
  for (const auto& [options, expected] : std::vector<std::pair<ServerOptions, std::string_view>>{
           {{}, "needs at least one"},
           {{.certificates = {{"text", valid.private_key_pem}}}, "contains no certificate"},
           {{.certificates = {{truncated, valid.private_key_pem}}}, "is malformed"},
           {{.certificates = {{valid.chain_pem, ""}}}, "certificates[0].private_key_pem"},
           {{.certificates = {mismatched}}, "certificates[0]: "},
           {{.certificates = {valid, mismatched}}, "certificates[1]: "},
           {{.certificates = {valid}, .alpn_protocols = {""}}, "alpn_protocols"},
           {{.certificates = {valid}, .client_ca_pem = ""}, "client_ca_pem"},
       }) {
    EXPECT_TRUE(HasStatus(ServerConfig::Create(options), StatusCode::kInvalidArgument, expected));
  }
  EXPECT_TRUE(
      HasStatus(ServerConfig::Load("/missing.pem", ""), StatusCode::kNotFound, "/missing.pem"));
  EXPECT_TRUE(HasStatus(Dial("tcp", ":1"), StatusCode::kInvalidArgument, "no host"));
}

WEFT_TEST(TlsTest, HandshakeEndsOnTimeoutOrInvalidInput) {
  const Configs configs;
  const auto accept = [](const Context& context, const ServerConfig& config,
                         std::string_view input) {
    auto [client, server] = Pipe();
    EXPECT_OK(client.Write(input));
    return Conn::Server(context, std::move(server), config);
  };
  const Context background = Context::Background();
  const CancelScope timeout(background, 2ms);
  EXPECT_TRUE(
      HasStatus(accept(timeout.context(), configs.server, ""), StatusCode::kDeadlineExceeded));
  const ServerConfig short_timeout = ValueOrDie(
      ServerConfig::Create({.certificates = {configs.certificate}, .handshake_timeout = 2ms}));
  EXPECT_TRUE(HasStatus(accept(background, short_timeout, "\x16\x03\x01"),
                        StatusCode::kDeadlineExceeded, "handshake_timeout"));
  // These are plain HTTP, an oversized record and an oversized message.
  for (const std::string_view input : {std::string_view("GET / HTTP/1.1\r\n\r\n"),
                                       {"\x16\x03\x01\xff\xff"},
                                       {"\x16\x03\x01\x00\x04\x01\xff\xff\xff", 9}}) {
    EXPECT_TRUE(HasStatus(accept(background, configs.server, input), StatusCode::kUnavailable));
  }
}

WEFT_TEST(TlsTest, ReadCanBeRetriedButWriteCannot) {
  const Configs configs;
  Ends ends = RunHandshake(configs.client, configs.server);
  Conn& client = ends.client.value();
  std::array<char, 1> byte{};
  const CancelScope timeout(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(client.Read(timeout.context(), byte), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(HasStatus(client.Write(timeout.context(), "a"), StatusCode::kDeadlineExceeded));
  EXPECT_OK(client.Write("a"));  // The previous call failed before it made a record.

  client.SetDeadline(Now());
  EXPECT_TRUE(HasStatus(client.Read(byte), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(HasStatus(client.Write("b"), StatusCode::kDeadlineExceeded));
  client.SetDeadline(kNoDeadline);
  EXPECT_TRUE(HasStatus(client.Write("c"), StatusCode::kDeadlineExceeded));
  EXPECT_OK(ends.server->Write("reply"));
  EXPECT_OK(ends.server->CloseWrite());
  EXPECT_EQ(ReadRest(client), "reply");
}

WEFT_TEST(TlsTest, DistinguishesCloseFromTruncationAndCorruption) {
  const Configs configs;
  Ends closed = RunHandshake(configs.client, configs.server);
  EXPECT_OK(closed.client->Write("data"));
  closed.client = absl::CancelledError();  // This destroys the Conn.
  EXPECT_EQ(ReadRest(*closed.server), "data");

  Ends aborted = RunHandshake(configs.client, configs.server);
  aborted.client->Abort();
  EXPECT_TRUE(HasStatus(aborted.server->ReadAll(10), StatusCode::kUnavailable, "close_notify"));

  std::pair<net::Conn, net::Conn> transports = MakeConnectedPair();
  const int client_fd = transports.first.native_handle();
  Ends corrupted = RunHandshake(configs.client, configs.server, "a.test", std::move(transports));
  const std::string record = std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x');
  EXPECT_EQ(write(client_fd, record.data(), record.size()), std::ssize(record));
  EXPECT_TRUE(HasStatus(corrupted.server->ReadAll(10), StatusCode::kUnavailable, "bad record mac"));
  EXPECT_TRUE(HasStatus(corrupted.client->ReadAll(10), StatusCode::kUnavailable, "alert"));
}

WEFT_TEST(TlsTest, CloseEndsBlockedCalls) {
  const Configs configs;
  Ends ends = RunHandshake(configs.client, configs.server);
  WaitGroup group;
  group.Go([&] { EXPECT_TRUE(HasStatus(ends.client->ReadAll(10), StatusCode::kCancelled)); });
  group.Go([&] {
    EXPECT_TRUE(HasStatus(ends.client->Write(std::string(500'000, 'x')), StatusCode::kCancelled));
  });
  std::array<char, 1> byte{};
  EXPECT_OK(ends.server->ReadFull(byte));
  EXPECT_OK(ends.client->Close());
  EXPECT_TRUE(HasStatus(ends.client->Close(), StatusCode::kCancelled));
}

TEST(TlsTest, WaitsHoldNoThread) {
  weft::Run({.procs = 1}, [] {
    constexpr int kConnectionCount = 100;
    const Configs configs;
    const CancelScope scope(Context::Background());
    WaitGroup group;
    for (int i = 0; i < kConnectionCount; ++i) {
      auto ends = std::make_shared<Ends>(RunHandshake(configs.client, configs.server));
      GoUntilParked(group, [ends, context = scope.context()] {
        EXPECT_TRUE(HasStatus(ends->server->ReadAll(context, 10), StatusCode::kCancelled));
      });
      GoUntilParked(group, [&, context = scope.context()] {
        auto [client, server] = Pipe();
        EXPECT_FALSE(Conn::Client(context, std::move(client), "a.test", configs.client).ok());
      });
    }
    EXPECT_LT(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}),
              kConnectionCount / 2);
    scope.Cancel();
  });
}

WEFT_TEST(TlsTest, ServesHttpsAndDetectsDisconnect) {
  const Configs configs;
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  const CancelScope stop(Context::Background());
  const auto handler = [&](http::Request& request, http::Response& response) {
    EXPECT_NE(dynamic_cast<const Conn*>(&request.stream()), nullptr);
    EXPECT_FALSE(request.context().done());
    EXPECT_OK(response.Flush());
    if (request.path() == "/wait") {
      request.context().Wait();
      stop.Cancel();
    }
    return absl::OkStatus();
  };
  WaitGroup group;
  group.Go(
      [&] { EXPECT_OK(http::Serve(stop.context(), listener, handler, {.tls = &configs.server})); });
  Conn conn = ValueOrDie(Dial("tcp", listener.address(), configs.client));
  Reader reader(conn);
  for (const std::string_view path : {"/", "/", "/wait"}) {
    EXPECT_OK(conn.WriteV({"GET ", path, " HTTP/1.1\r\nHost: a.test\r\n\r\n"}));
    while (ValueOrDie(reader.ReadLine()) != "HTTP/1.1 200 OK") {
    }
  }
  EXPECT_OK(conn.Close());
}

}  // namespace
}  // namespace weft::net::tls
