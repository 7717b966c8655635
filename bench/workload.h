// The registry of workloads, and their measurement helpers. The Go equivalents are in go/.

#ifndef WEFT_BENCH_WORKLOAD_H_
#define WEFT_BENCH_WORKLOAD_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "weft/base/time.h"

namespace weft::bench {

struct Workload {
  std::string_view name;
  std::string_view unit;
  std::int64_t default_size;
  // Runs as the main goroutine, and returns the measurement in `unit`. Lower is better.
  double (*run)(std::int64_t size);
};

// Adds workloads to the program: `const Registration kWorkloads({{"spawn", "ns", 1000, Spawn}});`
class Registration {
 public:
  explicit Registration(const std::vector<Workload>& workloads);
};

std::map<std::string_view, Workload>& GetWorkloads();

double GetNanosPerOperation(Time start, std::int64_t operation_count);
double GetPercentileMicros(std::vector<Duration> samples, int percent);
// Terminates the process unless `actual` equals `expected`.
void CheckResult(std::int64_t actual, std::int64_t expected);

}  // namespace weft::bench

#endif  // WEFT_BENCH_WORKLOAD_H_
