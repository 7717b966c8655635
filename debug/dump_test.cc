#include "weft/debug/dump.h"

#include <execinfo.h>
#include <link.h>
#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/debug/internal/parked_dump.h"
#include "weft/debug/test_support.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/sync/future.h"
#include "weft/sync/mutex.h"
#include "weft/sync/wait_group.h"

namespace weft {

WEFT_KEEP_FRAME void StartWaiter(std::string_view name, const Chan<int>& chan) {
  Go({.name = name}, [chan] { WaitForClose(chan); });
}

WEFT_KEEP_FRAME void PollPipe(int fd) {
  pollfd readable = {.fd = fd, .events = POLLIN, .revents = 0};
  EXPECT_EQ(poll(&readable, 1, -1), 1);
}

WEFT_KEEP_FRAME void LockStdMutex(std::mutex& mutex) { const std::lock_guard lock(mutex); }

WEFT_KEEP_FRAME std::string TakeDump() { return DumpGoroutines(); }

WEFT_KEEP_FRAME void Recurse(int depth, const Chan<int>& chan) {
  depth == 0 ? WaitForClose(chan) : Recurse(depth - 1, chan);
}

WEFT_KEEP_FRAME void BeginRecursion(int depth, const Chan<int>& chan) { Recurse(depth, chan); }

namespace {

constexpr bool kSignalsInterruptLoops = !internal::kThreadSanitizer;

WEFT_TEST(Dump, ShowsWaitReasonStackAndParent) {
  const Chan<int> chan;
  StartWaiter("reader", chan);
  WaitForWaitingGoroutines(1);
  const std::string dump = TakeDump();
  chan.Close();

  const std::string caller = FindParagraph(dump, "goroutine 1 \"main\" [running] from a thread\n");
  EXPECT_CONTAINS(caller, "thread\n    weft::TakeDump");
  const std::string reader = FindParagraph(dump, "\"reader\" [chan receive");
  EXPECT_CONTAINS(reader, "] from goroutine 1\n");
  EXPECT_CONTAINS(reader, "    weft::WaitForClose()");
  EXPECT_CONTAINS(reader, "  created by weft::StartWaiter()");
}

WEFT_TEST(Dump, ShowsAChildThatItsJoinerRuns) {
  Async([] {}).Get();  // A joiner needs a cached stack to run its child.
  const auto [child_id, dump] = Async([] { return std::pair(GoroutineId(), TakeDump()); }).Get();
  EXPECT_CONTAINS(
      FindParagraph(dump, absl::StrCat("goroutine ", child_id, " [running] from goroutine 1\n")),
      "weft::TakeDump");
  EXPECT_CONTAINS(FindParagraph(dump, "goroutine 1 \"main\""), "ShowsAChildThatItsJoinerRuns");
}

WEFT_TEST(Dump, ShowsRunningAndPreemptedGoroutines) {
  if (!kSignalsInterruptLoops) GTEST_SKIP() << "TSan delays the signal";
  std::atomic<int> started = 0;
  std::atomic<bool> done = false;
  WaitGroup group;
  group.Go({.name = "spinner"}, [&] { SpinUntilDone(started, done); });
  SleepUntil([&] { return started == 1; });
  const std::string spinner = FindParagraph(DumpGoroutines(), "\"spinner\"");
  done = true;
  if (Procs() == 1) {
    EXPECT_CONTAINS(spinner, "[preempted]");
  } else {
    EXPECT_TRUE(spinner.contains("[running]") || spinner.contains("[preempted]")) << spinner;
  }
  EXPECT_CONTAINS(spinner, "weft::SpinInLeafFunction()");
#ifdef __x86_64__
  EXPECT_CONTAINS(spinner, "weft::SpinUntilDone()");
#endif
}

// The unwinder may need the lock that dl_iterate_phdr holds.
WEFT_TEST(Dump, WorksWhileAStoppedGoroutineHoldsTheLoaderLock) {
  if (!kSignalsInterruptLoops) GTEST_SKIP() << "TSan delays the signal";
  struct Flags {
    std::atomic<int> started = 0;
    std::atomic<bool> done = false;
  } flags;
  const auto spin = [](dl_phdr_info* /*object*/, std::size_t /*size*/, void* argument) {
    auto& flags = *static_cast<Flags*>(argument);
    SpinUntilDone(flags.started, flags.done);
    return 1;
  };
  WaitGroup group;
  group.Go({.name = "holder"}, [&] { dl_iterate_phdr(spin, &flags); });
  SleepUntil([&] { return flags.started == 1; });
  const std::string holder = FindParagraph(DumpGoroutines(), "\"holder\"");
  flags.done = true;
  EXPECT_CONTAINS(holder, "weft::SpinInLeafFunction()");
}

WEFT_TEST(Dump, ShowsBlockedThreadsWithoutInterruptingTheirCalls) {
  if (!kSignalsInterruptLoops) GTEST_SKIP() << "TSan delays the signal";
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  std::mutex mutex;
  {
    WaitGroup group;
    const std::lock_guard lock(mutex);
    group.Go({.name = "poller"}, [&] { PollPipe(ends[0]); });
    group.Go({.name = "locker"}, [&] { LockStdMutex(mutex); });
    SleepUntil([] { return ReadStats().goroutines.syscall == 2; });
    const std::string dump = DumpGoroutines();
    EXPECT_CONTAINS(FindParagraph(dump, "\"poller\" [syscall]"), "weft::PollPipe()");
    EXPECT_CONTAINS(FindParagraph(dump, "\"locker\" [syscall]"), "weft::LockStdMutex()");
    EXPECT_EQ(write(ends[1], "x", 1), 1);
  }
  for (const int end : ends) close(end);
}

TEST(Dump, ShowsLockedAndUnstartedGoroutines) {
  weft::Run(MakeNonPreemptiveOptions(/*procs=*/1), [] {
    const Chan<int> chan;
    WaitGroup group;
    group.Go({.name = "pinned", .pin_thread = true}, [&] { WaitForClose(chan); });
    WaitForWaitingGoroutines(1);
    group.Go({.name = "unstarted"}, [] {});
    const std::string dump = DumpGoroutines();
    chan.Close();
    EXPECT_CONTAINS(FindParagraph(dump, ", locked to thread]"), "weft::WaitForClose()");
    EXPECT_CONTAINS(FindParagraph(dump, "\"unstarted\" [runnable]"), "(not started)");
  });
}

TEST(Dump, GroupsIdenticalStacks) {
  weft::Run([] {
    const Chan<int> chan;
    for (int i = 0; i < 5000; ++i) StartWaiter(absl::StrCat("worker ", i), chan);
    WaitForWaitingGoroutines(5000);
    std::string dump;
    // ReadStats counts a goroutine as waiting just before it parks, so the dump may have to be
    // repeated.
    SleepUntil(
        [&] { return (dump = DumpGoroutines()).contains("5000 goroutines with one stack:\n"); });
    chan.Close();
    WaitForOtherGoroutines();
    EXPECT_CONTAINS(dump, "\"worker 0\" [chan receive");
    EXPECT_CONTAINS(dump, "and 4990 more\n");
    EXPECT_LT(std::ranges::count(dump, '\n'), 60) << dump;
  });
}

WEFT_TEST(Dump, ElidesMiddleOfDeepStack) {
  const Chan<int> chan;
  Go({.name = "deep"}, [chan] { BeginRecursion(1000, chan); });
  WaitForWaitingGoroutines(1);
  const std::string deep = FindParagraph(DumpGoroutines(), "\"deep\"");
  chan.Close();
  EXPECT_LT(deep.find("weft::WaitForClose()"), deep.find(" frames elided)")) << deep;
  EXPECT_LT(deep.find(" frames elided)"), deep.find("weft::BeginRecursion()")) << deep;
  EXPECT_CONTAINS(deep, "weft::BeginRecursion()");
}

WEFT_TEST(Dump, ReportsMutexCycleWhileOtherGoroutinesRun) {
  std::array<Mutex, 3> mutexes;
  std::array<std::uint64_t, 3> ids{};
  std::atomic<int> holder_count = 0;
  CancelScope scope(Context::Background());
  WaitGroup group;
  const auto wait_for_mutex = [&](Mutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (mutex.lock(scope.context()).ok()) mutex.unlock();
  };
  for (int i = 0; i < 3; ++i) {
    group.Go({.name = absl::StrCat("worker ", i)}, [&, i] {
      const std::lock_guard lock(mutexes[i]);
      ids[i] = GoroutineId();
      ++holder_count;
      YieldUntil([&] { return holder_count == 3; });
      wait_for_mutex(mutexes[(i + 1) % 3]);
    });
  }
  SleepUntil([&] { return holder_count == 3; });
  group.Go({.name = "outside the cycle"}, [&] { wait_for_mutex(mutexes[0]); });
  WaitForWaitingGoroutines(4);
  const std::string dump = DumpGoroutines();
  scope.Cancel();

  const std::string cycle = FindParagraph(dump, "deadlock: a cycle of Mutex waits");
  for (int i = 0; i < 3; ++i) {
    EXPECT_CONTAINS(cycle + "\n",
                    absl::StrCat("\"worker ", i, "\" waits for a Mutex held by goroutine ",
                                 ids[(i + 1) % 3], "\n"));
  }
  EXPECT_NOT_CONTAINS(cycle, "outside the cycle");
  EXPECT_EQ(dump.find("deadlock"), dump.rfind("deadlock"));
}

WEFT_TEST(Dump, DoesNotReportAcyclicMutexWaits) {
  Mutex mutex;
  WaitGroup group;
  const std::lock_guard lock(mutex);
  group.Go([&] { const std::lock_guard inner(mutex); });
  WaitForWaitingGoroutines(1);
  const std::string dump = DumpGoroutines();
  EXPECT_CONTAINS(dump, "held by goroutine 1]");
  EXPECT_NOT_CONTAINS(dump, "deadlock");
}

WEFT_TEST(Dump, WorksOnPlainThreadAndInStoppedWorld) {
  const Chan<int> chan;
  StartWaiter("reader", chan);
  WaitForWaitingGoroutines(1);
  std::string dump;
  Blocking([&] { std::thread([&] { dump = DumpGoroutines(); }).join(); });
  EXPECT_CONTAINS(FindParagraph(dump, "\"reader\""), "weft::WaitForClose()");
  EXPECT_CONTAINS(dump, "\"main\" [syscall]");
  EXPECT_TRUE(StopTheWorld([&] { dump = DumpGoroutines(); }).ok());
  EXPECT_CONTAINS(FindParagraph(dump, "\"reader\""), "weft::WaitForClose()");
  chan.Close();
}

TEST(Dump, OmitsOnlyStackOfThreadThatDoesNotStop) {
  weft::Run({.procs = 3}, [] {
    const Chan<int> chan;
    std::atomic<int> started = 0;
    std::atomic<bool> done = false;
    WaitGroup group;
    group.Go({.name = "reader"}, [&] { WaitForClose(chan); });
    WaitForWaitingGoroutines(1);
    group.Go([&] {
      const NoPreempt no_preemption;
      SpinUntilDone(started, done);
    });
    SleepUntil([&] { return started == 1; });
    const std::string dump = DumpGoroutines();
    done = true;
    chan.Close();
    EXPECT_CONTAINS(FindParagraph(dump, "\"reader\""), "weft::WaitForClose()");
    EXPECT_CONTAINS(FindParagraph(dump, "its thread did not stop"), "[running]");
  });
}

WEFT_TEST(Dump, WorksWhileGoroutinesStartAndExit) {
  std::atomic<bool> done = false;
  WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    group.Go([&] {
      while (!done) {
        const Chan<int> chan;
        Go({.name = "a name too long for a string's own buffer"}, [chan] { chan.Send(1); });
        chan.Recv();
      }
    });
  }
  for (int i = 0; i < 30; ++i) {
    EXPECT_CONTAINS(DumpGoroutines(), "\"main\" [running]");
    Yield();
  }
  done = true;
}

TEST(Dump, OmitsGoroutinesOfEarlierRuntimes) {
  const Chan<int> chan;
  weft::Run([&] {
    StartWaiter("abandoned", chan);
    WaitForWaitingGoroutines(1);
  });
  EXPECT_EQ(DumpGoroutines(), "");
  EXPECT_NOT_CONTAINS(weft::Run(DumpGoroutines), "abandoned");
}

TEST(Dump, DumpsParkedGoroutinesWithoutStoppingWorld) {
  weft::Run(MakeNonPreemptiveOptions(/*procs=*/1), [] {
    const Chan<int> chan;
    std::atomic<internal::Goroutine*> chosen = nullptr;
    WaitGroup group;
    group.Go({.name = "chosen"}, [&] {
      chosen = internal::CurrentGoroutine();
      WaitForClose(chan);
    });
    group.Go({.name = "other"}, [&] { WaitForClose(chan); });
    WaitForWaitingGoroutines(2);
    const std::int64_t stop_count = ReadStats().stop_pauses.count();
    internal::Goroutine* const goroutine = chosen;
    const std::string dump = internal::DumpParkedGoroutines({&goroutine, 1});
    chan.Close();
    EXPECT_CONTAINS(FindParagraph(dump, "\"chosen\""), "weft::WaitForClose()");
    EXPECT_NOT_CONTAINS(dump, "other");
    EXPECT_EQ(ReadStats().stop_pauses.count(), stop_count);
  });
}

WEFT_TEST(Dump, EscapesNames) {
  const Chan<int> chan;
  StartWaiter("\"%s\"\\\n\ngoroutine 9 \x1b[2J\xff 日本", chan);
  WaitForWaitingGoroutines(1);
  EXPECT_CONTAINS(DumpGoroutines(), R"("\"%s\"\\\n\ngoroutine 9 \x1b[2J\xff 日本" [chan receive)");
  chan.Close();
}

// A sampling profiler unwinds in this way.
TEST(Backtrace, InSignalHandlerEndsAtGoroutineEntry) {
  if (!kSignalsInterruptLoops) GTEST_SKIP() << "TSan delays the signal";
  static std::atomic<int> complete_count;
  static std::atomic<int> incomplete_count;
  complete_count = incomplete_count = 0;
  // The first call loads libgcc, which is not safe in a signal handler.
  std::array<void*, 1> warmup_frames{};
  backtrace(warmup_frames.data(), 1);
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    if (internal::CurrentGoroutine() == nullptr) return;
    std::array<void*, 64> frames;
    const auto* last = static_cast<char*>(frames[backtrace(frames.data(), frames.size()) - 1]);
    const auto* entry = reinterpret_cast<char*>(&weft_context_start);
    ++(last > entry && last < entry + 20 ? complete_count : incomplete_count);
  };
  ASSERT_EQ(sigaction(SIGPROF, &action, nullptr), 0);
  weft::Run({.procs = 2}, [] {
    WaitGroup group;
    itimerval timer = {.it_interval = {0, 500}, .it_value = {0, 500}};
    setitimer(ITIMER_PROF, &timer, nullptr);
    for (int i = 0; i < 8; ++i) {
      group.Go([] {
        while (complete_count + incomplete_count < 100) Yield();
      });
    }
    group.Wait();
    timer = {};
    setitimer(ITIMER_PROF, &timer, nullptr);
  });
  std::signal(SIGPROF, SIG_IGN);
  // A backtrace is incomplete if the signal interrupts the few instructions that switch stacks.
  EXPECT_GT(complete_count, incomplete_count);
}

WEFT_TEST(Dump, ShowsPackedGoroutineWithoutUnpackingIt) {
  if (internal::kAddressSanitizer) GTEST_SKIP() << "ASan's frames take more than a page";
  if (!internal::GetSchedulerComponents().stack_allocator.uses_guard_regions()) {
    GTEST_SKIP() << "packing needs guard regions";
  }
  const std::size_t packed_count = ReadStats().stacks.packed_stacks;
  const Chan<int> chan;
  Go({.name = "private", .private_stack = true}, [chan] { BeginRecursion(3, chan); });
  SleepUntil([&] { return ReadStats().stacks.packed_stacks > packed_count; });
  const std::string packed = FindParagraph(DumpGoroutines(), "\"private\" [chan receive");
  EXPECT_GT(ReadStats().stacks.packed_stacks, packed_count);
  chan.Close();
  EXPECT_CONTAINS(packed, ", packed]");
  EXPECT_LT(packed.find("weft::WaitForClose()"), packed.find("weft::BeginRecursion()")) << packed;
  EXPECT_CONTAINS(packed, "weft::BeginRecursion()");
}

TEST(Dump, ReportsSelfDeadlockOnPrivateStack) {
  if (internal::kAddressSanitizer) GTEST_SKIP() << "ASan's frames take more than a page";
  weft::Run([] {
    if (!internal::GetSchedulerComponents().stack_packer.available()) {
      GTEST_SKIP() << "stack packing is unavailable";
    }
    const std::size_t packed_count = ReadStats().stacks.packed_stacks;
    Go({.name = "deadlocked", .private_stack = true}, []() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      Mutex mutex;
      mutex.lock();
      mutex.lock();
    });
    WaitForWaitingGoroutines(1);
    const Chan<int> chan;
    Go({.private_stack = true}, [chan] { chan.Recv(); });
    SleepUntil([&] { return ReadStats().stacks.packed_stacks > packed_count; });
    EXPECT_CONTAINS(DumpGoroutines(), "\"deadlocked\" waits for a Mutex held by goroutine");
    chan.Close();
    SleepUntil([] { return NumGoroutines() == 2; });
  });
}

}  // namespace
}  // namespace weft
