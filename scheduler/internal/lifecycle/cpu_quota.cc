#include "weft/scheduler/internal/lifecycle/cpu_quota.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "weft/base/process_limits.h"

namespace weft::internal {
namespace {

namespace fs = std::filesystem;

bool HasCpuController(std::string_view controllers) {
  const std::vector<std::string_view> names = absl::StrSplit(controllers, ',');
  return std::ranges::contains(names, "cpu");
}

// Returns no text if `path` does not exist or is not readable, and nullopt if a retry may succeed.
std::optional<std::string_view> ReadCgroupFile(const std::string& path, std::span<char> buffer) {
  const std::optional<std::string_view> text = ReadSmallFile(path.c_str(), buffer);
  if (text || errno == EMFILE || errno == ENFILE || errno == ENOMEM) return text;
  return "";
}

struct CgroupMembership {
  std::string path;
  bool is_v1 = false;
};

// Each line is "ID:CONTROLLERS:PATH". The v2 line lists no controllers, and has the cpu controller
// only if no v1 line does.
CgroupMembership ReadMembership(const std::string& root) {
  CgroupMembership membership;
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (HasCpuController(fields[1])) return {fields[2], true};
    if (fields[1].empty()) membership.path = fields[2];
  }
  return membership;
}

std::string UnescapeMountPath(const std::string& path) {
  return absl::StrReplaceAll(path, {{"\\040", " "}, {"\\134", "\\"}});
}

}  // namespace

CpuQuotaReader::CpuQuotaReader(const std::string& root) {
  const CgroupMembership membership = ReadMembership(root);
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // Each line is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS".
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (membership.is_v1 ? type != "cgroup" || !HasCpuController(fields.back())
                         : type != "cgroup2") {
      continue;
    }
    const fs::path relative_path =
        fs::path(membership.path).lexically_relative(UnescapeMountPath(fields[3]));
    if (relative_path.empty() || *relative_path.begin() == "..") continue;
    fs::path cgroup = root + UnescapeMountPath(fields[4]);
    for (const fs::path& component : "." / relative_path) {
      cgroup /= component;
      cgroups_.push_back(
          membership.is_v1 ? CgroupFiles{cgroup / "cpu.cfs_quota_us", cgroup / "cpu.cfs_period_us"}
                           : CgroupFiles{cgroup / "cpu.max", ""});
    }
  }
}

std::optional<double> CpuQuotaReader::Read() const {
  double min_quota = std::numeric_limits<double>::infinity();
  for (const CgroupFiles& files : cgroups_) {
    std::array<char, 64> buffer;
    std::optional<std::string_view> text = ReadCgroupFile(files.quota_path, buffer);
    if (!text) return std::nullopt;
    // "max", -1 and malformed contents all mean that the cgroup has no limit.
    const long quota = ConsumeInteger(*text).value_or(0);
    if (quota <= 0) continue;
    if (!files.period_path.empty()) text = ReadCgroupFile(files.period_path, buffer);
    if (!text) return std::nullopt;
    if (const long period = ConsumeInteger(*text).value_or(0); period > 0) {
      min_quota = std::min(min_quota, static_cast<double>(quota) / static_cast<double>(period));
    }
  }
  return min_quota;
}

}  // namespace weft::internal
