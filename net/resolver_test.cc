// This program defines a fake getaddrinfo, so it sends no DNS query.

#include <netdb.h>
#include <sys/socket.h>

#include <atomic>
#include <cstring>
#include <ranges>
#include <string>
#include <vector>

#include "weft/net/internal/address.h"
#include "weft/net/test_support.h"

namespace weft::net {
namespace {

// These are never destroyed, because a canceled lookup may outlive the test.
const Chan<bool>& slow_lookup_started = *new Chan<bool>;
const Chan<bool>& slow_lookup_released = *new Chan<bool>;
std::atomic<int> service_port = 0;
std::atomic<int> closed_port = 0;
// The addresses of "list.test". A test sets them before it dials.
std::vector<internal::SocketAddress>& listed_addresses = *new std::vector<internal::SocketAddress>;

struct AddrinfoEntry {
  addrinfo info;
  internal::SocketAddress address;
};

addrinfo* PrependAddress(const internal::SocketAddress& address, addrinfo* next) {
  auto* entry = new AddrinfoEntry{.info = {}, .address = address};
  entry->info.ai_addr = &entry->address.generic;
  entry->info.ai_addrlen = entry->address.size;
  entry->info.ai_next = next;
  return &entry->info;
}

addrinfo* PrependAddress(const char* ip, int port, addrinfo* next) {
  return PrependAddress(*internal::SocketAddress::FromIpLiteral(ip, port), next);
}

int FakeGetaddrinfo(std::string_view host, std::string_view service, addrinfo** results) {
  if (host == "list.test" || host == "::1") {
    internal::SocketAddress ipv6_loopback;
    ipv6_loopback.ipv6.sin6_family = AF_INET6;
    ipv6_loopback.ipv6.sin6_addr = in6addr_loopback;
    ipv6_loopback.size = sizeof(ipv6_loopback.ipv6);
    *results = nullptr;
    for (const auto& address :
         (host == "::1" ? std::vector{ipv6_loopback} : listed_addresses) | std::views::reverse) {
      *results = PrependAddress(address, *results);
    }
    return 0;
  }
  const int port = service == "fake" ? service_port.load() : std::stoi(std::string(service));
  if (host == "slow.test") {
    slow_lookup_started.Send(true);
    slow_lookup_released.Recv();
  } else if (host != "two.test") {
    return host == "flaky.test" ? EAI_AGAIN : EAI_NONAME;
  }
  *results = PrependAddress("127.0.0.1", port, nullptr);
  if (host == "two.test") *results = PrependAddress("127.0.0.1", closed_port, *results);
  return 0;
}

int GetPort(const Handle& socket) {
  return std::stoi(socket.local_address().substr(std::strlen("127.0.0.1:")));
}

WEFT_TEST(ResolverTest, DialFallsBackToNextAddress) {
  const Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  service_port = GetPort(listener);
  const std::pair<Conn, Conn> ends = MakeConnectedPair();
  closed_port = GetPort(ends.first);
  EXPECT_EQ(ValueOrDie(Dial("tcp", "two.test:FAKE")).remote_address(), listener.address());
}

// A listener whose full backlog makes the kernel drop each SYN.
struct StalledListener {
  explicit StalledListener(std::string_view address)
      : listener(ValueOrDie(Listen("tcp", address))) {
    CHECK_EQ(listen(listener.native_handle(), 0), 0);
    ValueOrDie(Dial("tcp", listener.address()));
    ValueOrDie(WaitFd(listener.native_handle(), POLLIN));
  }

  Listener listener;
};

void SetListedAddresses(std::initializer_list<const Handle*> sockets) {
  listed_addresses.clear();
  for (const Handle* socket : sockets) {
    listed_addresses.push_back(internal::GetLocalAddress(socket->native_handle()));
  }
}

TEST(ResolverTest, DialRacesTheOtherFamilyAgainstStalledAddress) {
  if (!HasIpv6()) GTEST_SKIP() << "the loopback interface has no IPv6 address";
  const StalledListener stalled("[::1]:0");
  const Listener second_ipv6 = ValueOrDie(Listen("tcp", "[::1]:0"));
  const Listener ipv4 = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  SetListedAddresses({&stalled.listener, &second_ipv6, &ipv4});
  const auto dial = [&] {
    EXPECT_EQ(ValueOrDie(Dial("tcp", "list.test:1")).remote_address(), ipv4.address());
  };
  const std::ptrdiff_t descriptor_count = CountDescriptors();
  dial();
  EXPECT_EQ(CountDescriptors(), descriptor_count);
  weft::Run(dial);
}

TEST(ResolverTest, DialKeepsEarlierAttemptWhileLaterOnesFail) {
  weft::Run([] {
    StalledListener stalled("127.0.0.1:0");
    const std::pair<Conn, Conn> ends = MakeConnectedPair();  // The client's port has no listener.
    SetListedAddresses({&ends.first, &ends.first});
    EXPECT_TRUE(HasStatus(Dial("tcp", "list.test:1"), StatusCode::kUnavailable, "refused"));

    SetListedAddresses({&stalled.listener, &ends.first});
    const CancelScope timeout(Context::Background(), 300ms);
    WaitGroup dialer;
    dialer.Go([&] {
      EXPECT_EQ(ValueOrDie(Dial("tcp", "list.test:1")).remote_address(),
                stalled.listener.address());
    });
    EXPECT_TRUE(
        HasStatus(Dial(timeout.context(), "tcp", "list.test:1"), StatusCode::kDeadlineExceeded));
    EXPECT_OK(stalled.listener.Accept().status());  // The next retransmitted SYN succeeds.
  });
}

TEST(ResolverTest, IdenticalLookupsShareOneResolution) {
  // On one processor without preemption, a dialer that has parked has joined the lookup.
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    const Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
    service_port = GetPort(listener);
    const CancelScope first_scope(Context::Background());
    WaitGroup dialers;
    dialers.Go([&] {
      EXPECT_TRUE(
          HasStatus(Dial(first_scope.context(), "tcp", "slow.test:fake"), StatusCode::kCancelled));
    });
    slow_lookup_started.Recv();
    first_scope.Cancel();
    for (int index = 0; index < 200; ++index) {  // This exceeds the limit on lookups.
      GoUntilParked(dialers, [] { EXPECT_OK(Dial("tcp", "slow.test:fake").status()); });
    }
    EXPECT_TRUE(HasStatus(Dial("tcp", "none.test:1"), StatusCode::kNotFound));
    slow_lookup_released.Send(true);
  });
  EXPECT_FALSE(slow_lookup_started.TryRecv().has_value());
}

WEFT_TEST(ResolverTest, LookupErrorContainsHost) {
  EXPECT_TRUE(
      HasStatus(Dial("tcp", "none.test:1"), StatusCode::kNotFound, "dial tcp none.test:1: lookup"));
  EXPECT_TRUE(HasStatus(Listen("tcp", "flaky.test:1"), StatusCode::kUnavailable, "flaky.test"));
}

TEST(ResolverTest, SlowLookupBlocksNeitherCancellationNorShutdown) {
  weft::Run({.procs = 1}, [] {
    const CancelScope scope(Context::Background());
    WaitGroup dialer;
    dialer.Go([&] {
      EXPECT_TRUE(HasStatus(Dial(scope.context(), "tcp", "slow.test:1"), StatusCode::kCancelled,
                            "slow.test"));
    });
    slow_lookup_started.Recv();
    scope.Cancel();
  });
  slow_lookup_released.Send(true);
}

}  // namespace
}  // namespace weft::net

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* /*hints*/,
                           addrinfo** results) {
  return weft::net::FakeGetaddrinfo(host, service == nullptr ? "" : service, results);
}

extern "C" void freeaddrinfo(addrinfo* list) noexcept {
  while (list != nullptr) {
    delete reinterpret_cast<weft::net::AddrinfoEntry*>(std::exchange(list, list->ai_next));
  }
}
