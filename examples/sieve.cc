// The concurrent prime sieve: a chain of goroutines, each of which drops the multiples of one
// prime.
//
//   sieve --primes=1000 --procs=2

#include <cstdint>
#include <print>

#include "gflags/gflags.h"
#include "glog/logging.h"
#include "weft/weft.h"

DEFINE_int32(primes, 25, "number of primes to print");
DEFINE_int32(procs, 0, "number of processors; 0 selects the default");

namespace {

void GenerateCandidates(const weft::SendChan<std::int64_t>& out) {
  for (std::int64_t n = 2;; ++n) out.Send(n);
}

void FilterMultiples(std::int64_t prime, const weft::RecvChan<std::int64_t>& in,
                     const weft::SendChan<std::int64_t>& out) {
  for (const std::int64_t n : in) {
    if (n % prime != 0) out.Send(n);
  }
}

}  // namespace

int main(int argc, char** argv) {
  gflags::SetUsageMessage("prints primes, one per line\nusage: sieve [--primes=N] [--procs=N]");
  FLAGS_logtostderr = true;
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  google::InitGoogleLogging(argv[0]);
  if (argc > 1) {
    LOG(ERROR) << "unexpected argument \"" << argv[1] << "\"; give the count as --primes=N";
    return 2;
  }
  if (FLAGS_primes < 0) {
    LOG(ERROR) << "--primes is " << FLAGS_primes << ", and must not be negative";
    return 2;
  }

  // As in Go, the program ends when its main goroutine does, even if others are still running.
  weft::Main({.procs = FLAGS_procs}, [] {
    weft::Chan<std::int64_t> candidates;
    weft::Go([candidates] { GenerateCandidates(candidates); });
    for (int i = 0; i < FLAGS_primes; ++i) {
      const std::int64_t prime = *candidates.Recv();
      std::println("{}", prime);
      const weft::Chan<std::int64_t> filtered;
      weft::Go([=] { FilterMultiples(prime, candidates, filtered); });
      candidates = filtered;
    }
    LOG(INFO) << FLAGS_primes << " primes, " << weft::NumGoroutines() << " goroutines, "
              << weft::Procs() << " processors";
  });
}
