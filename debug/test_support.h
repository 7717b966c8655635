#ifndef WEFT_DEBUG_TEST_SUPPORT_H_
#define WEFT_DEBUG_TEST_SUPPORT_H_

#include <atomic>
#include <chrono>
#include <source_location>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "weft/debug/stats.h"
#include "weft/scheduler/go.h"
#include "weft/sync/chan.h"
#include "weft/testing/test_util.h"

// Keeps a function's frame, and its name, in an optimized build.
#ifdef __clang__
#define WEFT_KEEP_FRAME [[gnu::noinline, clang::disable_tail_calls]]
#else
#define WEFT_KEEP_FRAME \
  [[gnu::noipa, gnu::optimize("no-optimize-sibling-calls", "no-omit-frame-pointer")]]
#endif

#define EXPECT_CONTAINS(text, substring) EXPECT_PRED2(::weft::Contains, text, substring)
#define EXPECT_NOT_CONTAINS(text, substring) EXPECT_PRED2(::weft::DoesNotContain, text, substring)

namespace weft {

inline bool Contains(std::string_view text, std::string_view substring) {
  return text.contains(substring);
}
inline bool DoesNotContain(std::string_view text, std::string_view substring) {
  return !text.contains(substring);
}

// Returns the first paragraph of `dump` that contains `substring`.
inline std::string FindParagraph(const std::string& dump, std::string_view substring) {
  for (const std::string_view paragraph : absl::StrSplit(dump, "\n\n")) {
    if (paragraph.contains(substring)) return std::string(paragraph);
  }
  ADD_FAILURE() << substring << " is not in:\n" << dump;
  return "";
}

inline void WaitForWaitingGoroutines(
    int min_count, std::source_location location = std::source_location::current()) {
  SleepUntil([&] { return ReadStats().goroutines.waiting >= min_count; }, location);
}

WEFT_KEEP_FRAME inline void WaitForClose(const Chan<int>& chan) { chan.Recv(); }

// When optimized, this function has no frame pointer.
[[gnu::noinline]] inline void SpinInLeafFunction(std::atomic<int>& started,
                                                 const std::atomic<bool>& done) {
  started.fetch_add(1);
  while (!done.load(std::memory_order_relaxed)) {
  }
}

WEFT_KEEP_FRAME inline void SpinUntilDone(std::atomic<int>& started,
                                          const std::atomic<bool>& done) {
  SpinInLeafFunction(started, done);
}

}  // namespace weft

#endif  // WEFT_DEBUG_TEST_SUPPORT_H_
