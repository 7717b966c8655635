#include <sys/resource.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "gtest/gtest.h"
#include "weft/base/test_util.h"
#include "weft/scheduler/internal/lifecycle/cpu_quota.h"
#include "weft/scheduler/internal/lifecycle/default_procs.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"

namespace weft::internal {
namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

class CpuQuota : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void WriteFile(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << "\n";
  }

  std::optional<double> ReadQuota() const { return CpuQuotaReader(root_).Read(); }

  // Returns a reader for a cgroup whose quota is in /cg/cpu.max.
  CpuQuotaReader CreateCgroup() const {
    WriteFile("/proc/self/cgroup", "0::/");
    WriteFile("/proc/self/mountinfo", "2 0 0:2 / /cg rw - cgroup2 cgroup2 rw");
    return CpuQuotaReader(root_);
  }

  const std::string root_ = testing::TempDir() + "/cgroup-root";
};

TEST_F(CpuQuota, Version2TakesMinimumOfAncestors) {
  EXPECT_EQ(ReadQuota(), kNoQuota);
  WriteFile("/proc/self/cgroup", "0::/pod/app");
  WriteFile("/proc/self/mountinfo",
            "1 0 0:1 / /proc rw - proc proc rw\n"
            "2 0 0:2 / /sys/my\\040groups rw shared:4 - cgroup2 cgroup2 rw");
  WriteFile("/sys/my groups/pod/app/cpu.max", "max 100000");
  EXPECT_EQ(ReadQuota(), kNoQuota);
  WriteFile("/sys/my groups/pod/cpu.max", "250000 100000");
  EXPECT_EQ(ReadQuota(), 2.5);
  WriteFile("/sys/my groups/pod/app/cpu.max", "50000 100000");
  EXPECT_EQ(ReadQuota(), 0.5);
  for (const char* malformed : {"", "x y", "100", "100 0", "-5 100"}) {
    WriteFile("/sys/my groups/pod/app/cpu.max", malformed);
    EXPECT_EQ(ReadQuota(), 2.5) << malformed;
  }
}

TEST_F(CpuQuota, Version1IsFoundUnderContainerMount) {
  WriteFile("/proc/self/cgroup", "nonsense\n5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  WriteFile("/proc/self/mountinfo",
            "1 0 0:1 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
            "2 0 0:2 /docker/abc /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct");
  WriteFile("/cg/cpu/cpu.cfs_period_us", "100000");
  WriteFile("/cg/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(ReadQuota(), kNoQuota);
  WriteFile("/cg/cpu/cpu.cfs_quota_us", "300000");
  EXPECT_EQ(ReadQuota(), 3.0);
}

TEST_F(CpuQuota, DefaultProcsFollowsQuotaUntilSetProcs) {
  const CpuQuotaReader reader = CreateCgroup();
  unsetenv("WEFT_MAXPROCS");
  const Runtime runtime;
  // The scavenger applies the real limits once a second, and a loaded machine can delay a world
  // stop.
  const auto wait_for_procs = [&](const char* quota, int expected_procs) {
    WriteFile("/cg/cpu.max", quota);
    WaitUntil([&] {
      UpdateDefaultProcs(/*allowed_cpu_count=*/16, reader);
      return Procs() == expected_procs;
    });
  };
  wait_for_procs("550000 100000", 6);
  wait_for_procs("max 100000", 16);
  wait_for_procs("300000 100000", 3);

  SetProcs(5);
  UpdateDefaultProcs(/*allowed_cpu_count=*/16, reader);
  EXPECT_EQ(Procs(), 5);
}

TEST_F(CpuQuota, IsUnknownWithoutFreeDescriptor) {
  const CpuQuotaReader reader = CreateCgroup();
  WriteFile("/cg/cpu.max", "300000 100000");
  EXPECT_EQ(reader.Read(), 3.0);
  const std::optional<double> quota = [&] {
    const ScopedResourceLimit no_descriptors(RLIMIT_NOFILE, 0);
    return reader.Read();
  }();
  EXPECT_EQ(quota, std::nullopt);
}

TEST(ComputeDefaultProcs, RoundsUpAndKeepsTwoIfAffinityAllows) {
  EXPECT_EQ(ComputeDefaultProcs(16, std::nullopt), 16);
  EXPECT_EQ(ComputeDefaultProcs(16, 2.5), 3);
  EXPECT_EQ(ComputeDefaultProcs(16, 0.1), 2);
  EXPECT_EQ(ComputeDefaultProcs(1, 0.1), 1);
  EXPECT_EQ(ComputeDefaultProcs(4, 1e30), 4);
  EXPECT_EQ(ComputeDefaultProcs(5000, std::nullopt), 1024);
}

}  // namespace
}  // namespace weft::internal
