// A process cannot undo most restrictions, so each test applies them in a child.

#ifndef WEFT_TESTS_DEPLOYMENT_CHILD_PROCESS_H_
#define WEFT_TESTS_DEPLOYMENT_CHILD_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <source_location>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/base/test_util.h"
#include "weft/weft.h"

namespace weft {

inline constexpr int kSkippedExitStatus = 77;

// Ends the child process and skips its test, unless `condition` is true.
inline void SkipUnless(bool condition, const char* requirement) {
  if (condition) return;
  std::fprintf(stderr, "the test needs %s\n", requirement);
  _exit(kSkippedExitStatus);
}

// Calls `body` in a child process, and fails the test if an expectation fails there.
inline void RunInChildProcess(absl::FunctionRef<void()> body,
                              std::source_location location = std::source_location::current()) {
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const internal::ScopedTimeout timeout(internal::kTestTimeout, location);
    body();
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_FALSE(WIFSIGNALED(status)) << "the child got SIG" << sigabbrev_np(WTERMSIG(status));
  if (WEXITSTATUS(status) == kSkippedExitStatus) GTEST_SKIP();
  EXPECT_EQ(WEXITSTATUS(status), 0);
}

// Root is exempt from RLIMIT_NPROC and RLIMIT_MEMLOCK.
inline void DropRootPrivileges() {
  constexpr uid_t kNobody = 65534;
  SkipUnless(geteuid() != 0 || setuid(kNobody) == 0, "a user other than root");
}

// For a scope, keeps `count` goroutines waiting. Each calls `action` before and after its wait.
class ScopedParkedGoroutines {
 public:
  explicit ScopedParkedGoroutines(int count, void (*action)() = [] {}) {
    WaitGroup started;
    started.Add(count);
    for (int i = 0; i < count; ++i) {
      finished_.Go([this, &started, action] {
        action();
        started.Done();
        release_.Recv();
        action();
      });
    }
    started.Wait();
  }
  ScopedParkedGoroutines(const ScopedParkedGoroutines&) = delete;
  ScopedParkedGoroutines& operator=(const ScopedParkedGoroutines&) = delete;
  ~ScopedParkedGoroutines() {
    release_.Close();
    finished_.Wait();
  }

 private:
  Chan<bool> release_;
  WaitGroup finished_;
};

}  // namespace weft

#endif  // WEFT_TESTS_DEPLOYMENT_CHILD_PROCESS_H_
