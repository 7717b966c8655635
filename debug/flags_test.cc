#include "weft/debug/flags.h"

#include <chrono>

#include "gflags/gflags.h"
#include "gtest/gtest.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST(Flags, OverrideOnlyOptionsWhoseFlagsAreSet) {
  const gflags::FlagSaver saver;
  EXPECT_EQ(OptionsFromFlags({.procs = 3}).procs, 3);
  gflags::SetCommandLineOption("weft_procs", "5");
  gflags::SetCommandLineOption("weft_stack_limit_kib", "64");
  gflags::SetCommandLineOption("weft_time_slice", " 1.5 MS");
  const Options options = OptionsFromFlags({.procs = 3, .max_threads = 77});
  EXPECT_EQ(options.procs, 5);
  EXPECT_EQ(options.stack_limit, 64 << 10);
  EXPECT_EQ(options.time_slice, 1500us);
  EXPECT_EQ(options.max_threads, 77);
  gflags::SetCommandLineOption("weft_max_threads", "9");
  EXPECT_EQ(OptionsFromFlags().max_threads, 9);
}

TEST(FlagsDeathTest, RejectTimeSliceWithoutUnit) {
  const gflags::FlagSaver saver;
  gflags::SetCommandLineOption("weft_time_slice", "10");
  EXPECT_DEATH(OptionsFromFlags(), "--weft_time_slice is \"10\"; it must be a duration");
}

}  // namespace
}  // namespace weft
