// Runs seeded random programs against channels and against a model made of deques.
//
// Each operation is a Select of one to three cases, a Close, or the cancellation of a parked
// Select. A Select that the model says is not ready is either polled or left parked in a goroutine,
// so later operations encounter real waiters. If several cases are ready, the model applies the one
// that the real Select chose.

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/random.h"
#include "weft/scheduler/go.h"
#include "weft/sync/case_list.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/context.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

using internal::ChanDirection;

struct Case {
  ChanDirection direction;
  int chan;
  int value;  // The value of a send.
};

struct SelectResult {
  static constexpr int kNoCase = -1;
  bool operator==(const SelectResult&) const = default;

  int case_index = kNoCase;
  std::optional<int> received = std::nullopt;
};

struct ParkedSelect {
  std::vector<Case> cases;
  Chan<SelectResult> result{1};
  CancelScope scope{Context::Background()};
};

template <class T>
class ModelChecker {
 public:
  explicit ModelChecker(std::uint64_t seed) : random_(seed) {
    for (int i = 0; i < kChanCount; ++i) {
      real_chans_.emplace_back(random_.Uniform(4));
      model_chans_.push_back({.capacity = real_chans_.back().capacity()});
    }
  }

  void RunProgram() {
    for (int operation = 0; operation < 60 && !testing::Test::HasFailure(); ++operation) {
      const std::uint32_t choice = random_.Uniform(40);
      if (choice == 0) {
        Close(random_.Uniform(kChanCount));
      } else if (choice < 4 && !parked_selects_.empty()) {
        CancelParked(std::next(parked_selects_.begin(), random_.Uniform(parked_selects_.size())));
      } else {
        SelectOnce();
      }
      for (int i = 0; i < kChanCount; ++i) {
        EXPECT_EQ(real_chans_[i].size(), model_chans_[i].buffer.size());
      }
    }
    while (!parked_selects_.empty()) CancelParked(parked_selects_.begin());
  }

 private:
  static constexpr int kChanCount = 3;
  using ParkedIterator = std::list<ParkedSelect>::iterator;

  struct ModelChan {
    std::size_t capacity;
    std::deque<int> buffer = {};
    bool closed = false;
  };

  // Returns the oldest parked Select that has a case for `chan` and `direction`, and that case's
  // index.
  std::pair<ParkedIterator, int> FindFirstParked(int chan, ChanDirection direction) {
    for (auto parked = parked_selects_.begin(); parked != parked_selects_.end(); ++parked) {
      const auto found = std::ranges::find_if(parked->cases, [&](const Case& chan_case) {
        return chan_case.chan == chan && chan_case.direction == direction;
      });
      if (found != parked->cases.end()) return {parked, found - parked->cases.begin()};
    }
    return {parked_selects_.end(), 0};
  }

  bool IsReady(const Case& chan_case) {
    const ModelChan& chan = model_chans_[chan_case.chan];
    const bool sends = chan_case.direction == ChanDirection::kSend;
    return chan.closed || (sends ? chan.buffer.size() < chan.capacity : !chan.buffer.empty()) ||
           FindFirstParked(chan_case.chan, sends ? ChanDirection::kRecv : ChanDirection::kSend)
                   .first != parked_selects_.end();
  }

  void ExpectResult(ParkedIterator parked, const SelectResult& expected) {
    EXPECT_EQ(parked->result.Recv(), expected);
    parked_selects_.erase(parked);
  }

  // Applies a ready case to the model, and returns the value that it receives.
  std::optional<int> Apply(const Case& chan_case) {
    std::deque<int>& buffer = model_chans_[chan_case.chan].buffer;
    if (chan_case.direction == ChanDirection::kSend) {
      const auto [receiver, index] = FindFirstParked(chan_case.chan, ChanDirection::kRecv);
      receiver == parked_selects_.end() ? buffer.push_back(chan_case.value)
                                        : ExpectResult(receiver, {index, chan_case.value});
      return std::nullopt;
    }
    if (const auto [sender, index] = FindFirstParked(chan_case.chan, ChanDirection::kSend);
        sender != parked_selects_.end()) {
      buffer.push_back(sender->cases[index].value);
      ExpectResult(sender, {index});
    }
    if (buffer.empty()) return std::nullopt;
    const int value = buffer.front();
    buffer.pop_front();
    return value;
  }

  // It polls if `context` is null. For a single case it calls Chan's methods instead of Select.
  SelectResult RunReal(const std::vector<Case>& cases, const Context* context) const {
    if (cases.size() == 1) return RunSingleCase(cases[0], context);
    CaseList<SelectResult> case_list;
    for (int i = 0; i < std::ssize(cases); ++i) {
      const Chan<T>& chan = real_chans_[cases[i].chan];
      if (cases[i].direction == ChanDirection::kSend) {
        case_list.Add(OnSend(chan, cases[i].value, [i] { return SelectResult{i}; }));
      } else {
        case_list.Add(OnRecv(
            chan, [i](std::optional<T> received) { return SelectResult{i, std::move(received)}; }));
      }
    }
    const auto return_no_case = [] { return SelectResult{}; };
    context == nullptr ? case_list.Add(Otherwise(return_no_case))
                       : case_list.Add(OnDone(*context, return_no_case));
    return Select(case_list);
  }

  SelectResult RunSingleCase(const Case& chan_case, const Context* context) const {
    const Chan<T>& chan = real_chans_[chan_case.chan];
    if (chan_case.direction == ChanDirection::kSend) {
      const bool sent = context == nullptr ? chan.TrySend(T(chan_case.value)) == SendResult::kSent
                                           : chan.Send(*context, T(chan_case.value)).ok();
      return sent ? SelectResult{0} : SelectResult{};
    }
    if (context == nullptr) {
      const Polled<T> received = chan.TryRecv();
      // NOLINTNEXTLINE(bugprone-optional-value-conversion): T may not be int
      if (received) return {0, *received};
      return received.closed() ? SelectResult{0} : SelectResult{};
    }
    const absl::StatusOr<T> received = chan.Recv(*context);
    if (received.ok()) return {0, *received};
    return absl::IsOutOfRange(received.status()) ? SelectResult{0} : SelectResult{};
  }

  // It generates no send on a closed channel, and no duplicates, between which Select chooses
  // randomly.
  std::vector<Case> GenerateCases() {
    std::vector<Case> cases;
    for (int remaining = 1 + random_.Uniform(3); remaining > 0; --remaining) {
      const int chan = random_.Uniform(kChanCount);
      const ChanDirection direction = !model_chans_[chan].closed && random_.Uniform(2) == 0
                                          ? ChanDirection::kSend
                                          : ChanDirection::kRecv;
      const auto is_duplicate = [&](const Case& chan_case) {
        return chan_case.chan == chan && chan_case.direction == direction;
      };
      if (std::ranges::none_of(cases, is_duplicate)) {
        cases.push_back({direction, chan, next_value_++});
      }
    }
    return cases;
  }

  void SelectOnce() {
    const std::vector<Case> cases = GenerateCases();
    const bool polls = random_.Uniform(3) == 0;
    if (std::ranges::any_of(cases, [this](const Case& chan_case) { return IsReady(chan_case); })) {
      const CancelScope timeout_scope(Context::Background(), 1min);
      const Context context = timeout_scope.context();
      const SelectResult result = RunReal(cases, polls ? nullptr : &context);
      ASSERT_NE(result.case_index, SelectResult::kNoCase);
      ASSERT_TRUE(IsReady(cases[result.case_index]));
      EXPECT_EQ(result.received, Apply(cases[result.case_index]));
    } else if (polls) {
      EXPECT_EQ(RunReal(cases, nullptr), SelectResult{});
    } else {
      StartParkedSelect(cases);
    }
  }

  void StartParkedSelect(const std::vector<Case>& cases) {
    const int previous_waiter_count = CountWaiters(real_chans_[cases[0].chan], cases[0].direction);
    ParkedSelect& parked = parked_selects_.emplace_back();
    parked.cases = cases;
    Go([this, cases, result = parked.result, context = parked.scope.context()] {
      result.Send(RunReal(cases, &context));
    });
    YieldUntil([&] {
      return CountWaiters(real_chans_[cases[0].chan], cases[0].direction) != previous_waiter_count;
    });
  }

  void CancelParked(ParkedIterator parked) {
    parked->scope.Cancel();
    ExpectResult(parked, {});
  }

  void Close(int chan) {
    // Closing a channel that has a parked sender is a fatal error.
    if (FindFirstParked(chan, ChanDirection::kSend).first != parked_selects_.end()) return;
    EXPECT_EQ(real_chans_[chan].Close(), !std::exchange(model_chans_[chan].closed, true));
    for (;;) {
      const auto [receiver, index] = FindFirstParked(chan, ChanDirection::kRecv);
      if (receiver == parked_selects_.end()) return;
      ExpectResult(receiver, {index});
    }
  }

  internal::Random random_;
  int next_value_ = 0;
  std::vector<Chan<T>> real_chans_;
  std::vector<ModelChan> model_chans_;
  std::list<ParkedSelect> parked_selects_;  // In order of arrival.
};

template <class T>
void CheckRandomPrograms() {
  for (int seed = 0; seed < 100; ++seed) {
    ModelChecker<T>(seed).RunProgram();
    ASSERT_FALSE(testing::Test::HasFailure()) << "seed " << seed;
  }
}

WEFT_TEST(ChanModel, AgreesWithChanOfWords) { CheckRandomPrograms<int>(); }

WEFT_TEST(ChanModel, AgreesWithChanOfObjects) {
  CheckRandomPrograms<TrackedInt>();
  EXPECT_EQ(TrackedInt::instance_count, 0);
}

}  // namespace
}  // namespace weft
