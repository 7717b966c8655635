#include "weft/debug/labels.h"

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "weft/debug/dump.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/test_support.h"
#include "weft/scheduler/go.h"
#include "weft/sync/chan.h"
#include "weft/sync/future.h"
#include "weft/sync/parallel.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

std::string FormatCurrentLabels() {
  std::string text;
  PrintLabels([&](std::string_view chunk) { text += chunk; },
              internal::GetLabels(internal::CurrentGoroutine()));
  return text;
}

WEFT_TEST(Labels, InnerScopesAddReplaceAndHide) {
  {
    const ScopedLabels outer({{"b", "1"}, {"d", "2"}});
    {
      const ScopedLabels inner({{"c", "3"}, {"b", "4"}, {"a", "5"}, {"d", ""}});
      EXPECT_EQ(FormatCurrentLabels(), R"({"a": "5", "b": "4", "c": "3"})");
    }
    EXPECT_EQ(FormatCurrentLabels(), R"({"b": "1", "d": "2"})");
  }
  EXPECT_EQ(FormatCurrentLabels(), "{}");
}

WEFT_TEST(Labels, ChildKeepsThemAfterTheParentsScope) {
  const Chan<int> proceed;
  WaitGroup group;
  {
    const ScopedLabels labels("request", "search");
    group.Go([&] {
      proceed.Recv();
      const auto check = [] { EXPECT_EQ(FormatCurrentLabels(), R"({"request": "search"})"); };
      ParallelInvoke(check, check);
    });
  }
  proceed.Close();
}

WEFT_TEST(Labels, PlainThreadPassesThemToItsGoroutines) {
  RunOnPlainThread([] {
    const ScopedLabels labels("thread", "plain");
    EXPECT_EQ(FormatCurrentLabels(), R"({"thread": "plain"})");
    EXPECT_EQ(Async(&FormatCurrentLabels).Get(), R"({"thread": "plain"})");
  });
}

WEFT_TEST(Labels, LongTextIsTruncated) {
  const ScopedLabels labels("key", std::string(1000, 'x'));
  EXPECT_EQ(FormatCurrentLabels(), R"({"key": ")" + std::string(255, 'x') + R"("})");
}

WEFT_TEST(Labels, DumpShowsThemEscaped) {
  const Chan<int> chan;
  WaitGroup group;
  {
    const ScopedLabels labels("a\"\n", std::string_view("<b>\xff\0", 5));
    GoUntilParked(group, [&] { WaitForClose(chan); });
  }
  EXPECT_CONTAINS(FindParagraph(DumpGoroutines(), "WaitForClose"),
                  R"(from goroutine 1 {"a\"\n": "<b>\xff\x00"})"
                  "\n");
  chan.Close();
}

TEST(LabelsDeathTest, EmptyKeyIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_FATAL({ const ScopedLabels labels("", "value"); }, "key must not be empty");
}

}  // namespace
}  // namespace weft
