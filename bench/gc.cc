// The C++ equivalent of go/gc.go.

#include "weft/gc/gc.h"

#include <utility>

#include "weft/bench/binary_trees.h"

namespace weft::bench {
namespace {

struct CollectedHeap {
  template <class T>
  using Ptr = gc::Ptr<T>;
  using Group = WaitGroup;

  template <class T, class... Args>
  static Ptr<T> New(Args&&... args) {
    return gc::New<T>(std::forward<Args>(args)...);
  }
};

const Registration kGcWorkloads({{"gc_binary_trees", "ns", 16, RunBinaryTrees<CollectedHeap>}});

}  // namespace
}  // namespace weft::bench
