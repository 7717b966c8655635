#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CPU_QUOTA_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CPU_QUOTA_H_

#include <optional>
#include <string>
#include <vector>

namespace weft::internal {

// Reads the CPU bandwidth limit of the process's cgroup and its ancestors, in cgroup v1 or v2.
class CpuQuotaReader {
 public:
  // Finds the cgroups that the process is in now. `root` is prepended to every path.
  explicit CpuQuotaReader(const std::string& root);

  // Returns the limit as a number of CPUs, which is infinity if there is none. Returns nullopt if
  // the process lacks a descriptor or memory to read it. It does not call malloc.
  std::optional<double> Read() const;

 private:
  struct CgroupFiles {
    std::string quota_path;
    std::string period_path;  // Empty in cgroup v2, where the period follows the quota.
  };

  std::vector<CgroupFiles> cgroups_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_CPU_QUOTA_H_
