// The gc_binary_trees workload on std::shared_ptr and on the Boehm-Demers-Weiser collector.
//
// libgc cannot scan goroutines' stacks, so its tasks are threads, which --procs does not limit. Use
// taskset to give each heap the same number of CPUs.

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>

#include <cstdint>
#include <memory>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "weft/bench/binary_trees.h"

namespace weft::bench {
namespace {

struct SharedPtrHeap {
  template <class T>
  using Ptr = std::shared_ptr<T>;
  using Group = WaitGroup;

  template <class T, class... Args>
  static Ptr<T> New(Args&&... args) {
    return std::make_shared<T>(std::forward<Args>(args)...);
  }
};

struct LibgcHeap {
  template <class T>
  using Ptr = T*;

  class Group {
   public:
    template <class F>
    void Go(F f) {
      threads_.emplace_back([f] {
        GC_stack_base base;
        GC_get_stack_base(&base);
        GC_register_my_thread(&base);
        f();
        GC_unregister_my_thread();
      });
    }
    void Wait() { threads_.clear(); }

   private:
    std::vector<std::jthread> threads_;
  };

  template <class T, class... Args>
  static T* New(Args... args) {
    return new (GC_MALLOC(sizeof(T))) T{args...};
  }
};

// GC_INIT must run on the process's main thread.
const bool kLibgcInitialized = [] {
  GC_INIT();
  return true;
}();

double RunBinaryTreesOnLibgc(std::int64_t n) {
  GC_allow_register_threads();
  double nanos = 0;
  LibgcHeap::Group group;
  group.Go([&] { nanos = RunBinaryTrees<LibgcHeap>(n); });
  Blocking([&] { group.Wait(); });
  return nanos;
}

const Registration kRivalWorkloads({{"shared_ptr_binary_trees", "ns", 16,
                                     RunBinaryTrees<SharedPtrHeap>},
                                    {"libgc_binary_trees", "ns", 16, RunBinaryTreesOnLibgc}});

}  // namespace
}  // namespace weft::bench
