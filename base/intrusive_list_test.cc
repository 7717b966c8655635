#include "weft/base/intrusive_list.h"

#include <algorithm>
#include <array>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace weft::internal {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Element {
  int value;
  Element* next = nullptr;
  IntrusiveListNode<Element> node{};
};

using Queue = IntrusiveQueue<Element, &Element::next>;
using List = IntrusiveList<Element, &Element::node>;

std::vector<int> GetValues(const auto& container) {
  std::vector<int> values;
  for (const Element& element : container) values.push_back(element.value);
  return values;
}

TEST(IntrusiveQueue, KeepsOrderThroughPushAndAppend) {
  std::array<Element, 4> elements = {{{0}, {1}, {2}, {3}}};
  Queue queue;
  Queue other;
  queue.PushFront(elements[1]);
  queue.PushFront(elements[0]);
  other.PushBack(elements[2]);
  queue.Append(other);
  queue.Append(other);
  queue.PushBack(elements[3]);
  EXPECT_THAT(GetValues(queue), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(queue.size(), 4U);
  EXPECT_TRUE(other.empty());
  for (Element& element : elements) EXPECT_EQ(queue.PopFront(), &element);
  EXPECT_EQ(queue.PopFront(), nullptr);
}

TEST(IntrusiveList, RemovesElementsInAnyOrder) {
  std::array<int, 4> order = {0, 1, 2, 3};
  do {
    std::array<Element, 5> elements = {{{0}, {1}, {2}, {3}, {4}}};
    List list;
    list.PushFront(elements[1]);
    list.PushBack(elements[2]);
    list.PushFront(elements[0]);
    list.PushBack(elements[3]);
    std::vector<int> expected = {0, 1, 2, 3};
    for (const int index : order) {
      list.Remove(elements[index]);
      list.Remove(elements[index]);
      EXPECT_FALSE(List::Contains(elements[index]));
      // An insertion at the back depends on the first element's `previous` link.
      list.PushBack(elements[4]);
      std::erase(expected, index);
      expected.push_back(4);
      EXPECT_EQ(GetValues(list), expected);
      list.Remove(elements[4]);
      expected.pop_back();
    }
    EXPECT_THAT(GetValues(list), IsEmpty());
  } while (std::ranges::next_permutation(order).found);
}

TEST(IntrusiveList, PopFrontUnlinksElement) {
  Element first{0};
  Element second{1};
  List list;
  list.PushBack(first);
  list.PushBack(second);
  EXPECT_EQ(list.PopFront(), &first);
  EXPECT_FALSE(List::Contains(first));
  list.PushBack(first);
  EXPECT_THAT(GetValues(list), ElementsAre(1, 0));
}

}  // namespace
}  // namespace weft::internal
