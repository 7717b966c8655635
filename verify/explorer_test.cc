// Tests of the model checker itself, on programs whose behaviors are known.
#include "weft/verify/explorer.h"

#include <array>
#include <set>

#include "weft/base/atomic.h"
#include "weft/verify/assertions.h"

namespace weft::verify {
namespace {

using internal::Atomic;
using enum std::memory_order;
using Outcomes = std::set<std::array<int, 2>>;

// Each of two threads sets its own flag, calls its fence function, and reads the other's flag.
Outcomes ExploreStoreThenLoad(void (*first)(), void (*second)()) {
  struct {
    std::array<Atomic<int>, 2> flags;
    std::array<int, 2> seen{};
  } shared;
  const auto make_thread = [&](int self, void (*fence)()) {
    return [&shared, self, fence] {
      shared.flags[self].store(1, relaxed);
      fence();
      shared.seen[self] = shared.flags[1 - self].load(relaxed);
    };
  };
  Outcomes outcomes;
  EXPECT_TRUE(Passes(Explore(shared, {}, {make_thread(0, first), make_thread(1, second)},
                             [&] { outcomes.insert(shared.seen); })));
  return outcomes;
}

TEST(Explorer, OnlyPairedFencesOrderStoreBeforeLoad) {
  const auto light = [] { internal::LightFence(); };
  const auto full = [] { internal::FullFence(); };
  const auto heavy = [] { HeavyFence(); };
  const Outcomes ordered = {{0, 1}, {1, 0}, {1, 1}};
  const Outcomes all = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  EXPECT_EQ(ExploreStoreThenLoad(light, light), all);
  EXPECT_EQ(ExploreStoreThenLoad(light, full), all);
  EXPECT_EQ(ExploreStoreThenLoad(full, full), ordered);
  EXPECT_EQ(ExploreStoreThenLoad(light, heavy), ordered);
}

TEST(Explorer, FindsEveryTotalOfRacyCounter) {
  Atomic<int> counter;
  const auto add_three = [&] {
    for (int i = 0; i < 3; ++i) counter.store(counter.load(relaxed) + 1, relaxed);
  };
  std::set<int> totals;
  EXPECT_TRUE(
      Passes(Explore(counter, {}, {add_three, add_three}, [&] { totals.insert(counter.load()); })));
  EXPECT_EQ(totals, (std::set{2, 3, 4, 5, 6}));
}

TEST(Explorer, ReportsEndlessSpinAsDeadlock) {
  Atomic<int> flag;
  const auto wait_for_two = [&] {
    for (internal::Backoff backoff; flag.load() != 2;) backoff.Pause();
  };
  EXPECT_TRUE(Passes(Explore(flag, {}, {wait_for_two, [&] { flag.store(2, relaxed); }})));
  EXPECT_TRUE(
      FailsWith(kDeadlock, Explore(flag, {}, {wait_for_two, [&] { flag.store(1, relaxed); }})));
}

TEST(Explorer, ModelsSpuriousFutexWakeUp) {
  Atomic<std::uint32_t> word;
  const auto wait_without_loop = [&] {
    internal::FutexWait(word, 0);
    Require(word.load() == 1, "woke early");
  };
  const auto waker = [&] {
    word.store(1);
    internal::FutexWake(&word);
  };
  EXPECT_TRUE(FailsWith("woke early", Explore(word, {}, {wait_without_loop, waker})));
}

TEST(Explorer, ReportsFaultThatMatchesNothing) {
  Atomic<int> unused;
  EXPECT_TRUE(FailsWith("the injected fault matches no operation that ran",
                        Explore(unused, {DropFence("Renamed")}, {[] { internal::FullFence(); }})));
}

}  // namespace
}  // namespace weft::verify
