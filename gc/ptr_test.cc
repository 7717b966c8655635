#include "weft/gc/ptr.h"

#include <any>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "weft/gc/test_support.h"
#include "weft/sync/chan.h"
#include "weft/testing/test_util.h"

namespace weft::gc {
namespace {

using internal::heap::CanSkipDestructor;
using internal::heap::ComputeSlotLayout;
using internal::heap::ObjectKind;
using internal::heap::SlotLayout;

struct Node {
  int value = 0;
  Ptr<Node> next;
};

template <class T>
struct WithMember {
  Ptr<Node> first;
  T member;
};
struct Derived : Node {
  Ptr<Node> children[3];
};
struct WithDeclaredDestructor {
  ~WithDeclaredDestructor() {}  // NOLINT(modernize-use-equals-default)
  Ptr<Node> member;
};
struct WithReference {
  Ptr<Node> first;
  std::atomic<int>& reference = Counted::instance_count;
  std::string last;
};

static_assert(CanSkipDestructor<Node>());
static_assert(CanSkipDestructor<Derived>());
static_assert(CanSkipDestructor<WithMember<Node>>());
static_assert(CanSkipDestructor<WithMember<Vector<std::string>>>());
static_assert(CanSkipDestructor<std::array<Ptr<Node>, 4>>());
static_assert(!CanSkipDestructor<WithDeclaredDestructor>());
static_assert(!CanSkipDestructor<WithMember<WithDeclaredDestructor>>());
static_assert(!CanSkipDestructor<WithReference>());
static_assert(!CanSkipDestructor<WithMember<std::string>>());
static_assert(!CanSkipDestructor<WithMember<WithMember<std::string>>>());
static_assert(!CanSkipDestructor<WithMember<std::any>>());
static_assert(!CanSkipDestructor<WithMember<std::function<void()>>>());
static_assert(!CanSkipDestructor<WithMember<std::optional<std::string>>>());
static_assert(!CanSkipDestructor<WithMember<std::string[2]>>());
static_assert(!CanSkipDestructor<WithMember<std::shared_ptr<int>>>());
static_assert(!CanSkipDestructor<WithMember<std::unique_ptr<int>>>());
static_assert(!CanSkipDestructor<WithMember<std::variant<int, std::string>>>());
static_assert(!CanSkipDestructor<Counted>());
static_assert(sizeof(Ptr<Node>) == sizeof(void*));

TEST(SlotLayout, EachSizeFitsItsSizeClass) {
  std::array<std::size_t, internal::heap::kSizeClassCount> slot_bytes{};
  for (std::size_t bytes = 1; bytes <= internal::heap::kPageBytes / 2; ++bytes) {
    const SlotLayout layout = ComputeSlotLayout(ObjectKind::kScan, bytes, 1);
    ASSERT_FALSE(layout.is_large());
    ASSERT_GE(layout.slot_bytes, bytes);
    ASSERT_LE(layout.slot_bytes, std::max(bytes + 15, bytes * 5 / 4));
    std::size_t& class_slot_bytes = slot_bytes.at(layout.span_class);
    ASSERT_TRUE(class_slot_bytes == 0 || class_slot_bytes == layout.slot_bytes);
    class_slot_bytes = layout.slot_bytes;
  }
}

WEFT_TEST(Ptr, HasPointerSemantics) {
  Ptr<Node> a = New<Node>(1);
  const Ptr<Node> b = a;
  EXPECT_TRUE(a == b && a != nullptr && (*a).value == 1);
  const Ptr<const Node> base = New<Derived>();
  EXPECT_TRUE(base != a);
  EXPECT_EQ(std::unordered_set<Ptr<Node>>({a, b, nullptr}).size(), 2U);
  const Ptr<Node> moved = std::move(a);
  EXPECT_FALSE(a);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(moved.get(), b.get());
}

WEFT_TEST(Ptr, KeepsObjectAliveFromAnyLocation) {
  struct RawStorage {
    alignas(Ptr<int>) std::array<std::byte, sizeof(Ptr<int>)> storage;
  };
  static Ptr<int> global;
  for (const Mode mode : kModes) {
    Ptr<int> on_stack;
    std::vector<Ptr<int>> in_vector;
    std::function<int()> in_closure;
    const Chan<Ptr<int>> in_channel(1);
    const auto in_object = New<WithMember<Ptr<int>>>();
    const auto in_destructible = New<std::pair<std::string, Ptr<int>>>();
    const auto storage_owner = New<RawStorage>();
    Ptr<int>* in_raw_storage = nullptr;
    RunOnTemporaryGoroutine([&] {
      on_stack = New<int>(1);
      global = New<int>(2);
      in_vector.push_back(New<int>(3));
      in_closure = [captured = New<int>(4)] { return *captured; };
      in_channel.Send(New<int>(5));
      in_object->member = New<int>(6);
      in_destructible->second = New<int>(7);
      in_raw_storage = new (storage_owner->storage.data()) Ptr<int>(New<int>(8));
    });
    CollectAndOverwrite(mode);
    EXPECT_EQ((std::array{*on_stack, *global, *in_vector[0], in_closure(), **in_channel.Recv(),
                          *in_object->member, *in_destructible->second, **in_raw_storage}),
              (std::array{1, 2, 3, 4, 5, 6, 7, 8}));
    std::destroy_at(in_raw_storage);
  }
}

WEFT_TEST(Ptr, InteriorPointerKeepsWholeObjectAlive) {
  using Large = std::array<int, 50'000>;
  Ptr<int> member;
  int* volatile raw = nullptr;
  RunOnTemporaryGoroutine([&] {
    member = PtrTo(&New<Large>(Large{7})->back());
    const Ptr<Node> node = New<Node>(8, New<Node>(9));
    raw = &node->next->value;
  });
  CollectAndOverwrite();
  EXPECT_EQ(member.get()[1 - 50'000], 7);
  // AddressSanitizer moves variables off the stack, and there only a Ptr keeps an object alive.
  if (!internal::kAddressSanitizer) {
    EXPECT_EQ(*raw, 9);
  }
}

WEFT_TEST(New, RespectsAlignment) {
  struct alignas(256) Aligned {
    std::string text;
  };
  for (int i = 0; i < 300; ++i) {
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(New<Aligned>().get()) % 256, 0U);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(Vector<Aligned>(3).data()) % 256, 0U);
  }
}

WEFT_TEST(New, ObjectSurvivesCollectionDuringItsConstructor) {
  struct CollectsInConstructor {
    CollectsInConstructor() : before_collection(New<int>(1)) {
      CollectAndOverwrite();
      after_collection = New<int>(2);
    }
    Ptr<int> before_collection;
    Ptr<int> after_collection;
  };
  const auto construct_and_check = [] {
    const Ptr<CollectsInConstructor> object = New<CollectsInConstructor>();
    CollectAndOverwrite();
    EXPECT_EQ(*object->before_collection + *object->after_collection, 3);
  };
  construct_and_check();
  RunOnPlainThread(construct_and_check);
}

WEFT_TEST(New, LeaksNothingIfTheConstructorThrows) {
  struct ThrowsInConstructor {
    ThrowsInConstructor() { throw std::runtime_error("constructor failed"); }
    ~ThrowsInConstructor() { ADD_FAILURE() << "the destructor ran although the constructor threw"; }
    Ptr<Counted> member = New<Counted>();
    std::array<char, 1000> padding;
  };
  CollectAndDestroy();
  const std::size_t before = ReadStats().live_bytes;
  RunOnTemporaryGoroutine([] {
    for (int i = 0; i < 200; ++i) EXPECT_THROW(New<ThrowsInConstructor>(), std::runtime_error);
  });
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
  EXPECT_LE(ReadStats().live_bytes, before + 1000);
}

WEFT_TEST(Destructor, RunsOnceForEachObjectInAReferenceCycle) {
  for (const Mode mode : kModes) {
    RunOnTemporaryGoroutine([] {
      for (int i = 0; i < 3000; ++i) {
        const Ptr<Counted> first = New<Counted>();
        first->next = New<Counted>();
        first->next->next = first;
      }
    });
    CollectAndDestroy(mode);
    EXPECT_EQ(Counted::instance_count, 0);
  }
}

WEFT_TEST(Destructor, ReachesOnlyLiveObjectsAndMayWait) {
  struct WaitsInDestructor {
    ~WaitsInDestructor() {
      results.Send(GoroutineId() != 0 && !dead && elements.empty() && dead_address != 0);
      resume.Recv();
      results.Send(*live == 5 && *New<int>(6) == 6);
    }
    Chan<bool> results;
    Chan<bool> resume;
    Ptr<int> live;
    Ptr<int> dead = New<int>();
    Vector<int> elements{1, 2};
    std::uintptr_t dead_address = reinterpret_cast<std::uintptr_t>(dead.get());
  };
  const Chan<bool> results;
  const Chan<bool> resume;
  auto live = std::make_unique<Ptr<int>>();
  RunOnPlainThread([&] {
    *live = New<int>(5);
    New<WaitsInDestructor>(results, resume, *live);
  });
  Collect();
  EXPECT_TRUE(*results.Recv());
  live.reset();
  // Other destructors run while this one waits.
  RunOnPlainThread([] { New<Counted>(); });
  for (const Mode mode : kModes) Collect(mode);
  SleepUntil([] { return Counted::instance_count == 0; });
  resume.Send(true);
  EXPECT_TRUE(*results.Recv());
}

WEFT_TEST(Weak, IsClearedWhenItsObjectDies) {
  for (const Mode mode : kModes) {
    auto strong = std::make_unique<Ptr<Node>>();
    Weak<Node> weak;
    EXPECT_FALSE(weak.Lock());
    RunOnPlainThread([&] { weak = *strong = New<Node>(3); });
    CollectAndOverwrite(mode);
    RunOnPlainThread([&] {
      EXPECT_EQ(weak.Lock()->value, 3);
      strong.reset();
    });
    Collect(mode);
    EXPECT_FALSE(weak.Lock());
  }
}

WEFT_TEST(Vector, MatchesStdVectorSemantics) {
  Vector<std::string> words{"b", "d"};
  words.insert(words.begin(), "a");
  words.insert(words.begin() + 2, "c");
  for (int i = 0; i < 5; ++i) words.push_back(words.front());
  words.erase(words.begin() + 4, words.end() - 1);
  Vector<std::string> copy = words;
  copy.pop_back();
  copy.erase(copy.begin());
  copy.resize(5, "e");
  CollectAndOverwrite();
  EXPECT_TRUE(words == (Vector<std::string>{"a", "b", "c", "d", "a"}));
  EXPECT_TRUE(copy == (Vector<std::string>{"b", "c", "d", "e", "e"}));
  EXPECT_THROW(copy.reserve(SIZE_MAX / 2), OutOfMemory);
}

WEFT_TEST(Vector, GrowsWithoutCopyingAnElementToTheStack) {
  RunOnTemporaryGoroutine([] {
    Vector<std::array<char, 300'000>> large;
    large.emplace_back().back() = 'x';
    for (int i = 0; i < 4; ++i) large.push_back(large[0]);
    EXPECT_EQ(large[4].back(), 'x');
  });
}

WEFT_TEST(Vector, KeepsElementsAliveAndCollectsReferenceCycles) {
  struct GraphNode {
    Counted counted;
    Vector<Ptr<GraphNode>> neighbors;
    Vector<Counted> values{Counted(), Counted()};
  };
  RunOnTemporaryGoroutine([] {
    const Ptr<GraphNode> root = New<GraphNode>();
    for (int i = 0; i < 3000; ++i) {
      root->neighbors.push_back(New<GraphNode>(Counted(i), Vector<Ptr<GraphNode>>{root}));
    }
    CollectAndOverwrite();
    EXPECT_EQ(Counted::instance_count, 3 * 3001);
    for (int i = 0; i < 3000; ++i) ASSERT_EQ(root->neighbors[i]->counted.value, i);
  });
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

TEST(MisuseDeathTest, IsReported) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  struct ResurrectsItself {
    ~ResurrectsItself() { PtrTo(this); }
  };
  int local = 0;
  EXPECT_DEATH(PtrTo(&local), "not inside an object allocated by gc::New");
  const auto resurrect = [] {
    New<ResurrectsItself>();
    Collect();
  };
  EXPECT_DEATH(resurrect(), "its destructor cannot resurrect it");
  EXPECT_DEATH(Vector<int>(2)[2], "index 2 is out of range for a size of 2");
  Vector<int> numbers{1, 2};
  EXPECT_DEATH(numbers.insert(&local, 3), "the iterator does not point into this vector");
  EXPECT_DEATH(numbers.erase(numbers.end(), numbers.begin()), "last before first");
  EXPECT_DEATH(Vector<int>().pop_back(), "index -1 is out of range for a size of 0");
}

}  // namespace
}  // namespace weft::gc
