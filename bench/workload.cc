#include "weft/bench/workload.h"

#include <algorithm>
#include <chrono>

#include "glog/logging.h"
#include "weft/scheduler/go.h"

namespace weft::bench {

Registration::Registration(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) GetWorkloads().emplace(workload.name, workload);
}

std::map<std::string_view, Workload>& GetWorkloads() {
  static std::map<std::string_view, Workload> workloads;
  return workloads;
}

double GetNanosPerOperation(Time start, std::int64_t operation_count) {
  return static_cast<double>((Now() - start).count()) / static_cast<double>(operation_count);
}

double GetPercentileMicros(std::vector<Duration> samples, int percent) {
  std::ranges::sort(samples);
  return std::chrono::duration<double, std::micro>(samples[((samples.size() * percent) - 1) / 100])
      .count();
}

void CheckResult(std::int64_t actual, std::int64_t expected) {
  CHECK_EQ(actual, expected) << "incorrect workload result";
}

}  // namespace weft::bench
