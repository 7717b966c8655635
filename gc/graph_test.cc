// Many goroutines and a plain thread mutate one random graph while cycles run. They check each node
// that they reach against a model of the graph in ordinary memory.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

#include "weft/gc/test_support.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan.h"
#include "weft/sync/mutex.h"
#include "weft/testing/test_util.h"

namespace weft::gc {
namespace {

using namespace std::chrono_literals;

constexpr int kEdgeCount = 3;
constexpr int kSharedSlotCount = 16;
constexpr int kGoroutineCount = 12;
constexpr int kCyclesPerRun = 25;

// The model of a node. Graph::GetLock returns the lock that guards a node and its model.
struct NodeModel {
  std::array<const NodeModel*, kEdgeCount> edges{};
  std::size_t size = 0;
};

struct Node {
  Ptr<Node>& GetEdge(int index) { return index == 0 ? first_edge : other_edges[index - 1]; }

  NodeModel* model;
  Ptr<Node> first_edge;
  Vector<Ptr<Node>> other_edges;
  Ptr<Counted> payload;
  Weak<Node> weak;
  const NodeModel* weak_model = nullptr;
};

// A Ptr, and the model of its expected target.
struct Handle {
  Ptr<Node> node;
  const NodeModel* model = nullptr;
};

struct Graph {
  Mutex& GetLock(const NodeModel* model) {
    return locks[reinterpret_cast<std::uintptr_t>(model) / sizeof(NodeModel) % locks.size()];
  }

  std::array<Mutex, 61> locks;
  Mutex slots_lock;
  std::array<Handle, kSharedSlotCount> stack_slots;  // On the main goroutine's stack.
  std::vector<Handle> root_slots = std::vector<Handle>(kSharedSlotCount);
  Chan<Handle> channel{4};
  std::atomic<bool> stop = false;
  std::array<std::deque<NodeModel>, kGoroutineCount + 1> models;
};

void CheckNode(const Ptr<Node>& node, const NodeModel* model) {
  if (node ? node->model == model && node->payload->value == static_cast<int>(model->size) &&
                 node->other_edges.size() == model->size
           : model == nullptr) {
    return;
  }
  ADD_FAILURE() << "the node at " << node.get() << " does not match its model";
  std::abort();
}

class GraphMutator {
 public:
  GraphMutator(Graph& graph, int index, std::uint32_t seed)
      : graph_(graph), models_(graph.models[index]), random_(seed + index) {}

  void Run() {
    while (!graph_.stop) {
      Handle& current = handles_[GetRandomBelow(handles_.size())];
      Handle& other = handles_[GetRandomBelow(handles_.size())];
      CheckNode(current.node, current.model);
      if (!current.node) current = CreateNode();
      switch (GetRandomBelow(10)) {
        case 0:
        case 1:
          SwapEdge(current, other);
          break;
        case 2:
        case 3: {
          Handle created = CreateNode();
          SwapEdge(current, created);
          other = created;
          break;
        }
        case 4:
        case 5:
          WalkEdges(current);
          break;
        case 6:
          SwapSlot(current);
          break;
        case 7:
          if (auto received = graph_.channel.TryRecv()) other = *std::move(received);
          if (graph_.channel.TrySend(current) == SendResult::kSent) current = {};
          break;
        case 8:
          SwapWeak(current, other);
          break;
        default:
          SwapEdge(other = CreateNode(), current);
      }
    }
  }

 private:
  int GetRandomBelow(std::size_t bound) { return static_cast<int>(random_() % bound); }

  Handle CreateNode() {
    NodeModel& model = models_.emplace_back();
    model.size =
        kEdgeCount - 1 + (GetRandomBelow(200) == 0 ? GetRandomBelow(3000) : GetRandomBelow(8));
    return {New<Node>(&model, nullptr, Vector<Ptr<Node>>(model.size), New<Counted>(model.size)),
            &model};
  }

  // Swapping moves the only reference to a node, which a faulty write barrier would miss.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the argument may alias `to`.
  void SwapEdge(Handle from, Handle& to) {
    const int edge = GetRandomBelow(kEdgeCount);
    const std::lock_guard lock(graph_.GetLock(from.model));
    std::swap(from.node->GetEdge(edge), to.node);
    std::swap(from.node->model->edges[edge], to.model);
  }

  void WalkEdges(Handle& current) {
    for (int steps = GetRandomBelow(20); steps > 0 && current.node; --steps) {
      const int edge = GetRandomBelow(kEdgeCount);
      const std::lock_guard lock(graph_.GetLock(current.model));
      if (current.model->edges[edge] == nullptr) continue;
      current.model = current.model->edges[edge];
      current.node = current.node->GetEdge(edge);
      CheckNode(current.node, current.model);
    }
  }

  void SwapSlot(Handle& current) {
    const int slot = GetRandomBelow(kSharedSlotCount);
    const std::lock_guard lock(graph_.slots_lock);
    std::swap(GetRandomBelow(2) == 0 ? graph_.stack_slots[slot] : graph_.root_slots[slot], current);
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the argument may alias `to`.
  void SwapWeak(Handle from, Handle& to) {
    const std::lock_guard lock(graph_.GetLock(from.model));
    Handle weak{from.node->weak.Lock(), from.node->weak_model};
    from.node->weak = to.node;
    from.node->weak_model = to.model;
    to = weak.node ? weak : Handle();
  }

  Graph& graph_;
  std::deque<NodeModel>& models_;
  std::mt19937 random_;
  std::array<Handle, 6> handles_;
};

// Checks every node that is reachable from the shared slots, and returns their count.
int CheckReachableNodes(const Graph& graph) {
  std::vector<Handle> unvisited = graph.root_slots;
  unvisited.insert(unvisited.end(), graph.stack_slots.begin(), graph.stack_slots.end());
  std::unordered_set<const NodeModel*> visited;
  while (!unvisited.empty()) {
    const Handle handle = unvisited.back();
    unvisited.pop_back();
    CheckNode(handle.node, handle.model);
    if (!handle.node || !visited.insert(handle.model).second) continue;
    for (int i = 0; i < kEdgeCount; ++i) {
      unvisited.push_back({handle.node->GetEdge(i), handle.model->edges[i]});
    }
  }
  return static_cast<int>(visited.size());
}

void MutateGraph(Mode mode, std::uint32_t seed) {
  Graph graph;
  const std::uint64_t last_cycle = ReadStats().cycles + kCyclesPerRun;
  std::thread thread([&] { GraphMutator(graph, kGoroutineCount, seed).Run(); });
  WaitGroup group;
  for (int i = 0; i < kGoroutineCount; ++i) {
    group.Go([&, i] { GraphMutator(graph, i, seed).Run(); });
  }
  // The explicit collections are 8 ms apart, so allocation starts most of the cycles.
  int step_count = 0;
  RepeatUntil([&] { return ReadStats().cycles >= last_cycle; },
              [&] {
                Sleep(1ms);
                if (++step_count % 8 == 0) Collect(mode);
              });
  graph.stop = true;
  group.Wait();
  Blocking([&] { thread.join(); });
  CollectAndOverwrite(mode);
  EXPECT_GE(Counted::instance_count, CheckReachableNodes(graph));
}

class RandomGraph : public testing::TestWithParam<std::tuple<Mode, bool>> {};

TEST_P(RandomGraph, MatchesItsModel) {
  const auto [mode, verify] = GetParam();
  const ScopedSettings settings({.growth_percent = 2, .mode = mode, .verify = verify});
  const std::uint32_t seed = testing::UnitTest::GetInstance()->random_seed();
  SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed));
  RunAtEachProcs({.time_slice = 100us}, [mode, seed] { MutateGraph(mode, seed); });
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

INSTANTIATE_TEST_SUITE_P(InEachMode, RandomGraph,
                         testing::Combine(testing::ValuesIn(kModes), testing::Bool()));

TEST(LongList, IsMarkedWithoutRecursion) {
  struct Item {
    Ptr<Item> next;
  };
  static constexpr int kLength = internal::kThreadSanitizer ? 500'000 : 10'000'000;
  const ScopedSettings settings({.growth_percent = Settings::kOff});
  weft::Run({.stack_limit = 32 << 10}, [] {
    RunOnTemporaryGoroutine([] {
      Ptr<Item> head;
      for (int i = 0; i < kLength; ++i) head = New<Item>(head);
      Collect();
      EXPECT_GE(ReadStats().live_bytes, kLength * sizeof(Item));
      int length = 0;
      for (const Item* item = head.get(); item != nullptr; item = item->next.get()) ++length;
      EXPECT_EQ(length, kLength);
    });
  });
}

}  // namespace
}  // namespace weft::gc
