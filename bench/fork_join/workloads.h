// The fork-join workloads, written once for any library. A `Library` has:
//
//   Library::Invoke(f, g, ...)       calls the functions in parallel
//   Library::For(begin, end, body)   calls body(index) in parallel
//   Library::Group                   has Go(f) and Wait()
//   Library::ComputeFibonacciWithResults(n)
//
// Each workload returns a checksum, which must be the same for every library.

#ifndef WEFT_BENCH_FORK_JOIN_WORKLOADS_H_
#define WEFT_BENCH_FORK_JOIN_WORKLOADS_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <numeric>
#include <print>
#include <string>
#include <string_view>
#include <vector>

namespace weft::bench {

// A bijection in which each input bit affects every output bit.
constexpr std::uint64_t MixBits(std::uint64_t value) {
  for (int round = 0; round < 2; ++round) value = (value ^ (value >> 31)) * 0x9e37'79b9'7f4a'7c15;
  return value ^ (value >> 32);
}

// The serial parts are shared by all libraries, so that each runs the same machine code.

struct QueensBoard {
  static constexpr int kSize = 14;

  std::uint32_t GetFreeColumns() const {
    return ~(columns | rising | falling) & ((1U << kSize) - 1);
  }
  QueensBoard AddQueen(std::uint32_t column_bit) const {
    return {columns | column_bit, (rising | column_bit) << 1, (falling | column_bit) >> 1, row + 1};
  }

  // The columns of row `row` that earlier queens attack, in each direction.
  std::uint32_t columns = 0;
  std::uint32_t rising = 0;
  std::uint32_t falling = 0;
  int row = 0;
};

[[gnu::noinline]] inline std::uint64_t CountQueensSerially(QueensBoard board) {
  if (board.row == QueensBoard::kSize) return 1;
  std::uint64_t count = 0;
  for (std::uint32_t free = board.GetFreeColumns(); free != 0; free &= free - 1) {
    count += CountQueensSerially(board.AddQueen(free & -free));
  }
  return count;
}

inline constexpr std::size_t kMatrixSize = 1024;
inline constexpr std::size_t kMatrixStride = kMatrixSize + 16;  // Avoids cache set conflicts.
inline constexpr std::size_t kTileSize = 32;

[[gnu::noinline]] inline void MultiplyTiles(const float* __restrict left,
                                            const float* __restrict right,
                                            float* __restrict product) {
  for (std::size_t row = 0; row < kTileSize; ++row) {
    for (std::size_t k = 0; k < kTileSize; ++k) {
      for (std::size_t column = 0; column < kTileSize; ++column) {
        product[(row * kMatrixStride) + column] +=
            left[(row * kMatrixStride) + k] * right[(k * kMatrixStride) + column];
      }
    }
  }
}

template <class Library>
class ForkJoinWorkloads {
 public:
  // Runs one workload, and prints its checksum, its time in milliseconds and the process's peak
  // resident size in KiB. Returns false if `name` is unknown.
  static bool MeasureAndPrint(std::string_view name) {
    for (const auto& [workload_name, run] : kWorkloads) {
      if (workload_name != name) continue;
      const auto start_time = std::chrono::steady_clock::now();
      const std::uint64_t checksum = run();
      const std::chrono::duration<double, std::milli> elapsed =
          std::chrono::steady_clock::now() - start_time;
      std::println("{} {:.2f} {}", checksum, elapsed.count(), ReadPeakKibibytes());
      return true;
    }
    return false;
  }

 private:
  using Group = Library::Group;

  // Unlike getrusage, this excludes the process that started the program.
  static std::int64_t ReadPeakKibibytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    std::int64_t kibibytes = 0;
    status >> kibibytes;
    return kibibytes;
  }

  static std::uint64_t ComputeFibonacciWithInvoke(int n) {
    if (n < 2) return n;
    std::uint64_t left = 0;
    std::uint64_t right = 0;
    Library::Invoke([&] { left = ComputeFibonacciWithInvoke(n - 1); },
                    [&] { right = ComputeFibonacciWithInvoke(n - 2); });
    return left + right;
  }

  static std::uint64_t ComputeFibonacciWithGroup(int n) {
    if (n < 2) return n;
    std::uint64_t left = 0;
    Group group;
    group.Go([&left, n] { left = ComputeFibonacciWithGroup(n - 1); });
    const std::uint64_t right = ComputeFibonacciWithGroup(n - 2);
    group.Wait();
    return left + right;
  }

  // Returns the sum of `visit(index)` over `count` children, each of which is a task.
  template <std::size_t kMaxCount, class F>
  static std::uint64_t SumChildren(std::size_t count, F visit) {
    std::array<std::uint64_t, kMaxCount> sums;
    Group group;
    for (std::size_t index = 0; index < count; ++index) {
      group.Go([&sums, &visit, index] { sums[index] = visit(index); });
    }
    group.Wait();
    return std::accumulate(sums.begin(), sums.begin() + count, std::uint64_t{0});
  }

  static std::uint64_t SumTenWayTree(std::uint64_t first_leaf, std::uint64_t leaf_count) {
    if (leaf_count == 1) return first_leaf;
    const std::uint64_t share = leaf_count / 10;
    return SumChildren<10>(
        10, [=](std::size_t index) { return SumTenWayTree(first_leaf + (index * share), share); });
  }

  // Each node has 8 children with a probability just below 1/8, and otherwise none. So nearly all
  // subtrees are tiny, and a few are hundreds of levels deep.
  static std::uint64_t CountUnbalancedTree(std::uint64_t node) {
    if (node % 100'000 >= 12'480) return 1;
    return 1 + SumChildren<8>(8, [=](std::size_t index) {
             return CountUnbalancedTree(MixBits(node + index + 1));
           });
  }

  static std::uint64_t CountUnbalancedForest() {
    constexpr std::size_t kTreeCount = 10'000;
    return SumChildren<kTreeCount>(
        kTreeCount, [](std::size_t index) { return CountUnbalancedTree(MixBits(index + 1)); });
  }

  static std::uint64_t CountQueens(const QueensBoard& board) {
    constexpr int kParallelRowCount = 5;
    if (board.row == kParallelRowCount) return CountQueensSerially(board);
    std::array<QueensBoard, QueensBoard::kSize> children;
    std::size_t child_count = 0;
    for (std::uint32_t free = board.GetFreeColumns(); free != 0; free &= free - 1) {
      children[child_count++] = board.AddQueen(free & -free);
    }
    return SumChildren<QueensBoard::kSize>(
        child_count, [&](std::size_t index) { return CountQueens(children[index]); });
  }

  // Adds the product of two square blocks to a third.
  static void MultiplyBlocks(const float* left, const float* right, float* product,
                             std::size_t size) {
    if (size == kTileSize) return MultiplyTiles(left, right, product);
    const std::size_t half = size / 2;
    for (const std::size_t k : {std::size_t{0}, half}) {
      const auto make_task = [&](std::size_t row, std::size_t column) {
        return [=] {
          MultiplyBlocks(left + (row * kMatrixStride) + k, right + (k * kMatrixStride) + column,
                         product + (row * kMatrixStride) + column, half);
        };
      };
      Library::Invoke(make_task(0, 0), make_task(0, half), make_task(half, 0),
                      make_task(half, half));
    }
  }

  static std::uint64_t MultiplyMatrices() {
    std::vector<float> factor(kMatrixSize * kMatrixStride);
    std::vector<float> product(factor.size());
    for (std::size_t i = 0; i < factor.size(); ++i) factor[i] = static_cast<float>(i % 7);
    for (int round = 0; round < 2; ++round)
      MultiplyBlocks(factor.data(), factor.data(), product.data(), kMatrixSize);
    return static_cast<std::uint64_t>(std::accumulate(product.begin(), product.end(), 0.0));
  }

  // An item takes about a nanosecond, and a loop about a millisecond.
  static std::uint64_t LoopOverCheapItems() {
    std::vector<std::uint64_t> values(1 << 19);
    for (int round = 0; round < 400; ++round) {
      Library::For(0, values.size(), [data = values.data()](std::size_t index) {
        data[index] = MixBits(data[index] + index);
      });
    }
    return std::reduce(values.begin(), values.end());
  }

  // The last sixty-fourth of the items has most of the work.
  static std::uint64_t LoopOverUnevenItems() {
    std::vector<std::uint64_t> values(1 << 16);
    for (int round = 0; round < 10; ++round) {
      Library::For(0, values.size(), [&](std::size_t index) {
        std::uint64_t value = values[index] + index;
        const std::uint64_t max_step_count = index >= values.size() / 64 * 63 ? 8192 : 32;
        for (std::uint64_t step = MixBits(index) % max_step_count; step > 0; --step)
          value = MixBits(value);
        values[index] = value;
      });
    }
    return std::reduce(values.begin(), values.end());
  }

  struct Workload {
    std::string_view name;
    std::uint64_t (*run)();
  };

  static constexpr int kFibonacciIndex = 33;

  static constexpr std::array<Workload, 9> kWorkloads = {{
      {"fib_invoke", [] { return ComputeFibonacciWithInvoke(kFibonacciIndex); }},
      {"fib_async", [] { return Library::ComputeFibonacciWithResults(kFibonacciIndex); }},
      {"fib_wait_group", [] { return ComputeFibonacciWithGroup(kFibonacciIndex); }},
      {"ten_way_tree", [] { return SumTenWayTree(0, 10'000'000); }},
      {"unbalanced_tree", &CountUnbalancedForest},
      {"n_queens", [] { return CountQueens({}); }},
      {"matrix_multiply", &MultiplyMatrices},
      {"for_cheap", &LoopOverCheapItems},
      {"for_uneven", &LoopOverUnevenItems},
  }};
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_FORK_JOIN_WORKLOADS_H_
