// The workload of go/gc.go, for any heap. A Heap type provides a Ptr template, a New template, and
// a Group type that starts tasks with Go and joins them with Wait.

#ifndef WEFT_BENCH_BINARY_TREES_H_
#define WEFT_BENCH_BINARY_TREES_H_

#include <cstdint>

#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {

template <class Heap>
struct Tree {
  using Ptr = typename Heap::template Ptr<Tree>;

  static Ptr Build(int depth) {
    if (depth == 0) return Heap::template New<Tree>();
    return Heap::template New<Tree>(Build(depth - 1), Build(depth - 1));
  }

  std::int64_t CountNodes() const {
    return left ? 1 + left->CountNodes() + right->CountNodes() : 1;
  }

  Ptr left;
  Ptr right;
};

// One tree of depth n stays alive while a task for each depth 4, 6 .. n builds and drops
// 2^(n-depth+4) trees. Returns nanoseconds per node.
template <class Heap>
double RunBinaryTrees(std::int64_t n) {
  const Time start = Now();
  const auto long_lived_tree = Tree<Heap>::Build(n);
  const std::int64_t long_lived_node_count = (std::int64_t{2} << n) - 1;
  std::int64_t node_count = long_lived_node_count;
  typename Heap::Group group;
  for (int depth = 4; depth <= n; depth += 2) {
    const std::int64_t tree_count = std::int64_t{1} << (n - depth + 4);
    const std::int64_t tree_size = (std::int64_t{2} << depth) - 1;
    node_count += tree_count * tree_size;
    group.Go([=] {
      for (std::int64_t i = 0; i < tree_count; ++i) {
        CheckResult(Tree<Heap>::Build(depth)->CountNodes(), tree_size);
      }
    });
  }
  group.Wait();
  CheckResult(long_lived_tree->CountNodes(), long_lived_node_count);
  return GetNanosPerOperation(start, node_count);
}

}  // namespace weft::bench

#endif  // WEFT_BENCH_BINARY_TREES_H_
