// A program that links libweft.so, and loads libraries that use weft too.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <latch>
#include <thread>
#include <type_traits>
#include <vector>

#include "glog/logging.h"
#include "gtest/gtest.h"
#include "weft/base/fatal.h"
#include "weft/tests/linking/checks.h"
#include "weft/tests/linking/test_support.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST(SharedRuntimeDeathTest, PluginUsesProgramsRuntimeAndThenStartsOne) {
  EXPECT_CHILD_SUCCEEDS({
    void* const plugin = LoadLibrary(GetBuiltFilePath("libuses_libweft.so"));
    weft::Run({.procs = 3}, [&] {
      FIND_FUNCTION(plugin, StartSleepingGoroutine)();
      WEFT_CHECK(NumGoroutines() == 2 && Procs() == 3);
      FIND_FUNCTION(plugin, RunChecks)();
    });
    FIND_FUNCTION(plugin, RunChecks)();
    WEFT_CHECK(Procs() == 1);
  });
}

TEST(SharedRuntimeDeathTest, PluginWithHiddenCopyRunsBesideProgramsRuntime) {
  EXPECT_CHILD_SUCCEEDS({
    const Runtime runtime;
    void* const plugin = LoadLibrary(GetBuiltFilePath("libwith_hidden_weft.so"));
    FIND_FUNCTION(plugin, StartSleepingGoroutine)();
    WEFT_CHECK(NumGoroutines() == 0);
    // The plugin's runtime sees this goroutine's thread as a plain thread.
    Async(FIND_FUNCTION(plugin, RunChecks)).Get();
  });
}

TEST(EnsureRuntimeDeathTest, ConcurrentCallsStartOneRuntime) {
  constexpr int kThreadCount = 8;
  EXPECT_CHILD_SUCCEEDS({
    std::latch start(kThreadCount);
    std::vector<std::jthread> threads(kThreadCount);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        start.arrive_and_wait();
        EnsureRuntime();
        Go([] { Sleep(1h); });
      });
    }
    threads.clear();
    WEFT_CHECK(NumGoroutines() == kThreadCount);
  });
}

TEST(EnsureRuntimeDeathTest, WaitsForEndingRuntimeAndStartsAnother) {
  EXPECT_CHILD_SUCCEEDS({
    std::jthread thread;
    std::latch has_started(1);
    weft::Run({.procs = 3}, [&] {
      // The runtime cannot end until this goroutine has returned.
      Go([&] {
        has_started.count_down();
        while (!internal::GetScheduler().is_shutting_down()) std::this_thread::yield();
        thread = std::jthread([] {
          EnsureRuntime({.procs = 2});
          WEFT_CHECK(Async([] { return Procs(); }).Get() == 2);
        });
        EnsureRuntime();
        std::this_thread::sleep_for(20ms);  // Widens the window in which the thread must wait.
      });
      has_started.wait();
    });
  });
}

TEST(EnsureRuntimeDeathTest, LaterRunNamesTheCause) {
  EXPECT_EXIT((EnsureRuntime(), weft::Run([] {})),
              testing::ExitedWithCode(internal::kFatalExitStatus),
              "EnsureRuntime has already started the process's runtime");
}

// Ends the process when it is flushed.
class ExitingLogger final : public google::base::Logger {
 public:
  // glog 0.7 changed both types.
  using Timestamp = std::conditional_t<std::is_enum_v<google::LogSeverity>,
                                       const std::chrono::system_clock::time_point&, std::time_t>;

  void Write(bool /*flush*/, Timestamp /*time*/, const char* /*message*/,
             std::size_t /*size*/) override {}
  void Flush() override { std::_Exit(0); }
  std::uint32_t LogSize() override { return 0; }
};

TEST(SharedRuntimeDeathTest, MainFlushesProgramsGlog) {
  EXPECT_CHILD_SUCCEEDS({
    google::base::SetLogger(google::GLOG_INFO, new ExitingLogger);
    Main([] { return 1; });
  });
}

}  // namespace
}  // namespace weft
