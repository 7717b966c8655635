// Mixes everything that a goroutine can do to the scheduler, and checks that no work is lost or
// done twice. WEFT_STRESS_SECONDS sets how long it runs, and WEFT_SEED what each goroutine does.

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <shared_mutex>
#include <vector>

#include "absl/strings/numbers.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "weft/base/random.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/world.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

std::uint64_t ReadIntegerSetting(const char* name, std::uint64_t default_value) {
  std::uint64_t value = default_value;
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (text != nullptr) CHECK(absl::SimpleAtoi(text, &value)) << name << " must be a number";
  return value;
}

class Accumulator {
 public:
  // Adds `amount` to one of the totals, in a way that `random` picks.
  void Add(std::int64_t amount, internal::Random& random) {
    const auto duration = std::chrono::microseconds(random.Uniform(300));
    switch (random.Uniform(12)) {
      case 0:
        return AddUnder(mutex_, locked_total_, amount, [&] { SpinFor(duration); });
      case 1:
        return AddUnder(mutex_, locked_total_, amount, [&] { Sleep(duration / 10); });
      case 2:
        return AddUnder(shared_mutex_, shared_total_, amount, Yield);
      case 3:
        EXPECT_EQ(usleep(duration.count()), 0);
        break;
      case 4:
        Blocking([&] { SpinFor(duration); });
        break;
      case 5: {
        const std::vector<std::int64_t> ones(amount * 100, 1);
        amount = std::accumulate(ones.begin(), ones.end(), std::int64_t{0}) / 100;
        break;
      }
      case 6:
        LOG(INFO) << "adding " << amount;
        break;
      case 7:
        return AddByThrowing(amount, duration);
      case 8:
        Go({.pin_thread = amount % 4 == 0}, [this, amount] {
          SleepOrYield(static_cast<int>(amount));
          total_ += amount;
        });
        return;
      case 9:
        errno = static_cast<int>(amount);
        Sleep(duration);
        amount = errno;
        break;
      case 10:
        if (random.Uniform(20) == 0) SetProcs(1 + static_cast<int>(random.Uniform(8)));
        break;
      default:
        if (random.Uniform(10) == 0) return AddWithWorldStopped(amount);
        SpinFor(10 * duration);
    }
    total_ += amount;
  }

  std::int64_t GetTotal() const { return total_ + locked_total_ + shared_total_ + stopped_total_; }

 private:
  template <class Mutex, class F>
  static void AddUnder(Mutex& mutex, std::int64_t& total, std::int64_t amount, F critical_section) {
    const std::lock_guard lock(mutex);
    const std::int64_t previous_total = total;
    critical_section();
    total = previous_total + amount;
  }

  void AddByThrowing(std::int64_t amount, Duration duration) {
    try {
      try {
        throw std::int64_t{amount};
      } catch (...) {
        Sleep(duration);
        throw;
      }
    } catch (const std::int64_t thrown) {
      total_ += thrown;
    }
  }

  void AddWithWorldStopped(std::int64_t amount) {
    const absl::Status status = StopTheWorld([&] {
      const std::int64_t total_at_stop = total_;
      const std::vector<std::int64_t> allocated(5000, amount);
      stopped_total_ += allocated.back();
      EXPECT_EQ(total_, total_at_stop);
    });
    EXPECT_EQ(status, absl::OkStatus());
  }

  std::atomic<std::int64_t> total_ = 0;
  std::mutex mutex_;
  std::int64_t locked_total_ = 0;
  std::shared_mutex shared_mutex_;
  std::int64_t shared_total_ = 0;
  std::int64_t stopped_total_ = 0;
};

Priority ChoosePriority(int index) {
  return std::array{Priority::kHigh, Priority::kNormal, Priority::kBackground}[index % 3];
}

// Computes for a few milliseconds, and then starts its successor until `end_time`.
void RunJob(Accumulator& accumulator, std::atomic<std::int64_t>& expected, int index,
            Time end_time) {
  SpinFor(index % 4 * 1ms);
  internal::Random random(index);
  accumulator.Add(1, random);
  ++expected;
  if (Now() >= end_time) return;
  Go({.priority = ChoosePriority(index)}, [&accumulator, &expected, index, end_time] {
    RunJob(accumulator, expected, index + 1, end_time);
  });
}

void RunStress(const Options& options, int job_count) {
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging("stress_test");
  // Messages are formatted under glog's lock, and then discarded.
  google::SetLogDestination(google::GLOG_INFO, "");
  const std::uint64_t seed = ReadIntegerSetting("WEFT_SEED", Now().time_since_epoch().count());
  const Duration run_duration =
      Duration(std::chrono::seconds(ReadIntegerSetting("WEFT_STRESS_SECONDS", 6))) / 6;
  SCOPED_TRACE(testing::Message() << "WEFT_SEED=" << seed);

  RunAtEachProcs(options, [&] {
    Accumulator accumulator;
    GoroutineLocal<std::int64_t> added;
    std::atomic<std::int64_t> expected = 0;
    const Time end_time = Now() + run_duration;
    for (int i = 0; i < job_count; ++i) Go([&, i] { RunJob(accumulator, expected, i, end_time); });
    RunInParallel(24, [&](int i) {
      for (internal::Random random(seed + i); Now() < end_time;) {
        const std::int64_t amount = 1 + random.Uniform(100);
        accumulator.Add(amount, random);
        *added += amount;
      }
      expected += *added;
    });
    WaitForOtherGoroutines();
    EXPECT_GT(expected, 0);
    EXPECT_EQ(accumulator.GetTotal(), expected);
  });
}

TEST(Stress, LosesNoWork) { RunStress({.time_slice = 100us}, /*job_count=*/0); }

// More CPU-bound jobs than threads, at every priority, beside the same mix of operations.
TEST(Stress, LosesNoWorkUnderOverload) {
  RunStress({.max_threads = 48, .time_slice = 1ms}, /*job_count=*/100);
}

}  // namespace
}  // namespace weft
