#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <string_view>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/syscall/call.h"

// _FORTIFY_SOURCE redirects calls to these functions.
extern "C" ssize_t __read_chk(int fd, void* data, size_t size, size_t buffer_size);
extern "C" ssize_t __recvfrom_chk(int fd, void* data, size_t size, size_t buffer_size, int flags,
                                  sockaddr* peer, socklen_t* length);

namespace weft {
namespace {

// Counts the wrapped calls of the thread that constructs it.
class CallCounter final : public CallListener {
 public:
  CallCounter() { SetCallListener(this); }
  ~CallCounter() { SetCallListener(nullptr); }

  // Returns the number of calls since the previous TakeCount.
  int TakeCount() { return call_count_.exchange(0); }
  const CallSite* last_site() const { return last_site_; }

 private:
  void OnWrappedCall(CallSite& site, absl::FunctionRef<void()> call) override {
    ++call_count_;
    last_site_ = &site;
    call();
  }

  std::atomic<int> call_count_{0};
  const CallSite* last_site_ = nullptr;
};

class BlockingWrappersTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()), 0); }
  void TearDown() override {
    for (const int fd : fds) close(fd);
  }

  // Returns `result`, or -2 if the listener has not observed exactly one call since the previous
  // check.
  ssize_t CheckObservedOnce(ssize_t result) { return counter.TakeCount() == 1 ? result : -2; }

  std::array<int, 2> fds{};
  CallCounter counter;
};

TEST_F(BlockingWrappersTest, ReportsSleeps) {
  const timespec one_nanosecond{.tv_sec = 0, .tv_nsec = 1};
  EXPECT_EQ(CheckObservedOnce(nanosleep(&one_nanosecond, nullptr)), 0);
  EXPECT_EQ(CheckObservedOnce(clock_nanosleep(CLOCK_MONOTONIC, 0, &one_nanosecond, nullptr)), 0);
  EXPECT_EQ(CheckObservedOnce(usleep(1)), 0);
  EXPECT_EQ(CheckObservedOnce(sleep(0)), 0);
}

TEST_F(BlockingWrappersTest, ReportsDescriptorWaits) {
  const internal::ScopedTimeout timeout;
  pollfd writable{.fd = fds[0], .events = POLLOUT, .revents = 0};
  EXPECT_EQ(CheckObservedOnce(poll(&writable, 1, -1)), 1);
  EXPECT_EQ(CheckObservedOnce(ppoll(&writable, 1, nullptr, nullptr)), 1);

  fd_set set;
  FD_ZERO(&set);
  FD_SET(fds[0], &set);
  EXPECT_EQ(CheckObservedOnce(select(fds[0] + 1, nullptr, &set, nullptr, nullptr)), 1);
  EXPECT_EQ(CheckObservedOnce(pselect(fds[0] + 1, nullptr, &set, nullptr, nullptr, nullptr)), 1);

  const int epoll = epoll_create1(0);
  epoll_event event{.events = EPOLLOUT, .data = {}};
  ASSERT_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[0], &event), 0);
  EXPECT_EQ(CheckObservedOnce(epoll_wait(epoll, &event, 1, -1)), 1);
  EXPECT_EQ(CheckObservedOnce(epoll_pwait(epoll, &event, 1, -1, nullptr)), 1);
  close(epoll);
}

TEST_F(BlockingWrappersTest, ForwardsData) {
  const internal::ScopedTimeout timeout;
  char letter = 'c';
  iovec iov{.iov_base = &letter, .iov_len = 1};
  msghdr message{};
  message.msg_iov = &iov;
  message.msg_iovlen = 1;
  EXPECT_EQ(CheckObservedOnce(write(fds[0], "a", 1)), 1);
  EXPECT_EQ(CheckObservedOnce(send(fds[0], "b", 1, 0)), 1);
  EXPECT_EQ(CheckObservedOnce(writev(fds[0], &iov, 1)), 1);
  EXPECT_EQ(CheckObservedOnce(sendmsg(fds[0], &message, 0)), 1);
  EXPECT_EQ(CheckObservedOnce(sendto(fds[0], "def", 3, 0, nullptr, 0)), 3);

  std::array<char, 7> text{};
  EXPECT_EQ(CheckObservedOnce(read(fds[1], text.data(), 1)), 1);
  EXPECT_EQ(CheckObservedOnce(recv(fds[1], &text[1], 1, 0)), 1);
  iov.iov_base = &text[2];
  EXPECT_EQ(CheckObservedOnce(readv(fds[1], &iov, 1)), 1);
  iov.iov_base = &text[3];
  EXPECT_EQ(CheckObservedOnce(recvmsg(fds[1], &message, 0)), 1);
  EXPECT_EQ(CheckObservedOnce(recvfrom(fds[1], &text[4], 1, 0, nullptr, nullptr)), 1);
  EXPECT_EQ(CheckObservedOnce(__read_chk(fds[1], &text[5], 1, 2)), 1);
  EXPECT_EQ(CheckObservedOnce(__recvfrom_chk(fds[1], &text[6], 1, 1, 0, nullptr, nullptr)), 1);
  EXPECT_EQ(std::string_view(text.data(), text.size()), "abccdef");
}

TEST_F(BlockingWrappersTest, ForwardsErrors) {
  EXPECT_EQ(CheckObservedOnce(accept(-1, nullptr, nullptr)), -1);
  EXPECT_EQ(errno, EBADF);

  const timespec zero{};
  sem_t semaphore;
  sem_init(&semaphore, 0, 1);
  EXPECT_EQ(CheckObservedOnce(sem_wait(&semaphore)), 0);
  EXPECT_EQ(CheckObservedOnce(sem_timedwait(&semaphore, &zero)), -1);
  EXPECT_EQ(errno, ETIMEDOUT);

  sigset_t empty_set;
  sigemptyset(&empty_set);
  EXPECT_EQ(CheckObservedOnce(sigtimedwait(&empty_set, nullptr, &zero)), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(BlockingWrappersTest, EachFunctionHasItsOwnSite) {
  usleep(0);
  const CallSite* first = counter.last_site();
  sleep(0);
  EXPECT_NE(counter.last_site(), first);
  usleep(0);
  EXPECT_EQ(counter.last_site(), first);
}

TEST_F(BlockingWrappersTest, ReportsCallsFromSharedLibraries) {
  std::ifstream zeros("/dev/zero");
  EXPECT_EQ(CheckObservedOnce(zeros.get()), 0);
}

// A library that is loaded later resolves the symbol in this way.
TEST_F(BlockingWrappersTest, IsFoundByDlsym) {
  auto* wait = reinterpret_cast<int (*)(useconds_t)>(dlsym(RTLD_DEFAULT, "usleep"));
  EXPECT_EQ(CheckObservedOnce(wait(0)), 0);
}

TEST_F(BlockingWrappersTest, SkipsListenerInRuntimeAndOnOtherThreads) {
  CurrentThread().EnterRuntime();
  EXPECT_EQ(usleep(0), 0);
  CurrentThread().LeaveRuntime();
  std::thread([] { EXPECT_EQ(usleep(0), 0); }).join();
  EXPECT_EQ(counter.TakeCount(), 0);
}

TEST_F(BlockingWrappersTest, SkipsListenerInHandlerThatInterruptsWrappedCall) {
  static std::atomic<int> result{-1};
  signal(SIGUSR1, [](int /*signal*/) { result = poll(nullptr, 0, 0); });
  const internal::ScopedTimeout timeout;
  const internal::ScopedSignalBlock block(SIGUSR1);
  raise(SIGUSR1);
  EXPECT_EQ(CheckObservedOnce(sigsuspend(&block.previous_mask())), -1);
  EXPECT_EQ(result, 0);
}

TEST_F(BlockingWrappersTest, SkipsListenerInForkedChild) {
  const internal::ScopedTimeout timeout;
  const pid_t child = fork();
  if (child == 0) _exit(usleep(0) + counter.TakeCount());
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(BlockingWrappersTest, CanceledThreadUnwindsThroughListener) {
  struct Cleanup {
    ~Cleanup() {
      usleep(0);
      *call_count = counter.TakeCount();
    }
    int* call_count;
    CallCounter counter{};
  };
  const internal::ScopedTimeout timeout;
  int call_count = 0;
  std::thread thread([&] {
    const Cleanup cleanup{&call_count};
    pause();
  });
  pthread_cancel(thread.native_handle());
  thread.join();
  EXPECT_EQ(call_count, 2);
}

int result_before_initializers = -1;
[[gnu::used, gnu::section(".preinit_array")]] void (*const call_early)() = [] {
  result_before_initializers = usleep(0);
};

TEST_F(BlockingWrappersTest, WorksBeforeStaticInitialization) {
  EXPECT_EQ(result_before_initializers, 0);
}

}  // namespace
}  // namespace weft
