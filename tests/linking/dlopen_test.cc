// A program without a runtime or wrappers, which loads libraries that have them.

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/fatal.h"
#include "weft/tests/linking/checks.h"
#include "weft/tests/linking/test_support.h"

// Defined in mutex_library.c.
extern "C" void LockMutex();
extern "C" void UnlockMutex();

namespace weft {
namespace {

const auto kFatal = testing::ExitedWithCode(internal::kFatalExitStatus);

constinit std::atomic<int> signal_count = 0;

void CountSignal(int /*signal*/) { ++signal_count; }

void CheckMutexOfLibrary(void* plugin, void* library) {
  FIND_FUNCTION(plugin, CheckMutualExclusion)(FIND_FUNCTION(library, LockMutex),
                                              FIND_FUNCTION(library, UnlockMutex));
}

void CheckMutexOfProgram(void* plugin) {
  static std::recursive_mutex mutex;
  FIND_FUNCTION(plugin, CheckMutualExclusion)([] { mutex.lock(); }, [] { mutex.unlock(); });
}

// The parameter is the file name of a library that has the functions of checks.h.
class PluginDeathTest : public testing::TestWithParam<const char*> {
 protected:
  static void* LoadPlugin(int flags = RTLD_NOW) {
    return LoadLibrary(GetBuiltFilePath(GetParam()), flags);
  }
  static void* LoadSecondPlugin(int flags = RTLD_NOW) {
    return LoadLibraryCopy(GetBuiltFilePath(GetParam()), flags);
  }
};

INSTANTIATE_TEST_SUITE_P(Links, PluginDeathTest,
                         testing::Values("libwith_weft.so", "libwith_hidden_weft.so",
                                         "libwith_static_wrappers.so", "libuses_libweft.so"));

TEST_P(PluginDeathTest, WrapsCallsOfPluginAndProgram) {
  for (const int flags : {RTLD_NOW, RTLD_LAZY, RTLD_NOW | RTLD_DEEPBIND}) {
    EXPECT_CHILD_SUCCEEDS({
      void* const plugin = LoadPlugin(flags);
      FIND_FUNCTION(plugin, RunChecks)();
      CheckMutexOfProgram(plugin);
    });
  }
}

TEST_P(PluginDeathTest, WrapsCallsOfLibrariesLoadedBeforeAndAfter) {
  const std::string path = GetBuiltFilePath("libmutex_library.so");
  for (const int flags : {RTLD_NOW, RTLD_LAZY}) {
    EXPECT_CHILD_SUCCEEDS({
      void* const earlier_library = LoadLibrary(path, flags);
      void* const plugin = LoadPlugin();
      CheckMutexOfLibrary(plugin, earlier_library);
      CheckMutexOfLibrary(plugin, LoadLibraryCopy(path, flags));
    });
  }
}

TEST_P(PluginDeathTest, TwoPluginsRunConcurrently) {
  for (const int flags : {RTLD_NOW | RTLD_LOCAL, RTLD_LAZY | RTLD_GLOBAL}) {
    EXPECT_CHILD_SUCCEEDS({
      void* const first = LoadPlugin(flags);
      void* const second = LoadSecondPlugin(flags);
      {
        const std::jthread thread(FIND_FUNCTION(first, RunChecks));
        FIND_FUNCTION(second, RunChecks)();
      }
      CheckMutexOfProgram(first);
      CheckMutexOfProgram(second);
    });
  }
}

TEST_P(PluginDeathTest, SecondPluginLoadsWhileFirstRuns) {
  EXPECT_CHILD_SUCCEEDS({
    void* const first = LoadPlugin();
    FIND_FUNCTION(first, StartSleepingGoroutine)();
    void* const second = LoadSecondPlugin();
    // Only the plugins that use libweft.so share a runtime.
    const bool shares_runtime = std::string(GetParam()) == "libuses_libweft.so";
    WEFT_CHECK(FIND_FUNCTION(second, CountGoroutines)() == (shares_runtime ? 1 : 0));
    FIND_FUNCTION(second, RunChecks)();
    FIND_FUNCTION(first, RunChecks)();
  });
}

TEST_P(PluginDeathTest, EitherPluginReportsStackOverflow) {
  const auto overflow_stack = [](std::size_t plugin_index) {
    alarm(kChildTimeoutSeconds);
    const std::array plugins = {LoadPlugin(), LoadSecondPlugin()};
    for (void* const plugin : plugins) FIND_FUNCTION(plugin, StartSleepingGoroutine)();
    FIND_FUNCTION(plugins[plugin_index], OverflowGoroutineStack)();
  };
  EXPECT_EXIT(overflow_stack(0), kFatal, "stack overflow");
  EXPECT_EXIT(overflow_stack(1), kFatal, "stack overflow");
}

TEST_P(PluginDeathTest, DeliversSignalsAfterDlclose) {
  EXPECT_CHILD_SUCCEEDS({
    std::signal(SIGURG, &CountSignal);
    void* const plugin = LoadPlugin();
    FIND_FUNCTION(plugin, RunChecks)();
    FIND_FUNCTION(plugin, StartSleepingGoroutine)();
    WEFT_CHECK(dlclose(plugin) == 0);

    // One handler precedes weft's, and the other is installed through the wrapper.
    std::signal(SIGSEGV, &CountSignal);
    std::raise(SIGURG);
    std::raise(SIGSEGV);
    WEFT_CHECK(signal_count == 2);
    FIND_FUNCTION(LoadPlugin(), RunChecks)();
    WEFT_CHECK(signal_count == 2);
  });
}

TEST_P(PluginDeathTest, KeepsSignalHandlerWhenProgramInstallsItsOwn) {
  EXPECT_CHILD_SUCCEEDS({
    auto* const run_checks = FIND_FUNCTION(LoadPlugin(), RunChecks);
    run_checks();
    std::signal(SIGURG, &CountSignal);
    run_checks();
    std::raise(SIGURG);
    WEFT_CHECK(signal_count == 1);
  });
}

// The loader only removes write access, so it still works under this filter.
void DenyAddingWriteAccess() {
  std::array<sock_filter, 6> instructions = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_WRITE, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{.len = instructions.size(), .filter = instructions.data()};
  WEFT_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  WEFT_CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

TEST_P(PluginDeathTest, RefusesToLoadIfCallsCannotBeRebound) {
  EXPECT_EXIT((DenyAddingWriteAccess(), LoadPlugin()), kFatal,
              "libc wrappers are not active: cannot rebind .*not permitted.*LD_PRELOAD");
}

void ExecuteProgram(const std::string& name) {
  alarm(kChildTimeoutSeconds);
  execl(GetBuiltFilePath(name).c_str(), name.c_str(), nullptr);
}

TEST(ProgramDeathTest, RunsWhenLinkedStatically) {
  EXPECT_EXIT(ExecuteProgram("static_program"), testing::ExitedWithCode(0), "");
}

TEST(ProgramDeathTest, RefusesStaticLinkWithDefaultWrappers) {
  EXPECT_EXIT(ExecuteProgram("static_program_with_default_wrappers"), kFatal,
              "libc wrappers are not active.*--define=weft_libc_wrappers=static");
}

TEST(ProgramDeathTest, RunsWithLibweft) {
  EXPECT_EXIT(ExecuteProgram("shared_program"), testing::ExitedWithCode(0), "");
}

TEST(ProgramDeathTest, RefusesInterposerThatBypassesWrappers) {
  EXPECT_EXIT((setenv("LD_PRELOAD", GetBuiltFilePath("libbypass_library.so").c_str(), 1),
               ExecuteProgram("shared_program")),
              kFatal, "libc wrappers are not active: calls to pthread_mutex_lock");
}

}  // namespace
}  // namespace weft
