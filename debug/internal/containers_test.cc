#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "weft/base/random.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profile/sample_table.h"
#include "weft/debug/internal/proto_writer.h"

namespace weft::internal {
namespace {

TEST(IdMap, AgreesWithStdMap) {
  IdMap<int> map;
  std::map<std::uint64_t, int> expected;
  Random random;
  for (int step = 0; step < 20'000; ++step) {
    const std::uint64_t id = 1 + Random(random.Uniform(1000)).Next();
    if (random.Uniform(2) == 0) {
      map[id] = expected[id] = step;
    } else {
      ASSERT_EQ(map.Erase(id), expected.erase(id) == 1);
    }
  }
  std::map<std::uint64_t, int> actual;
  map.ForEach([&](std::uint64_t id, int /*value*/) { actual[id] = *map.Find(id); });
  EXPECT_EQ(actual, expected);
}

TEST(ProtoWriter, MovesAMessageWhoseLengthTakesTwoBytes) {
  ByteBuffer buffer;
  ProtoWriter writer(buffer);
  const std::string text(200, 'x');
  writer.WriteMessage(1, [&] { writer.WriteString(2, text); });
  writer.WriteInteger(16, 300);
  EXPECT_EQ(buffer.view(), "\x0a\xcb\x01\x12\xc8\x01" + text + "\x80\x01\xac\x02");
}

TEST(SampleTable, FullTableDropsLabelsAndKeepsTotals) {
  SampleTable table(/*max_bytes=*/1000);
  const std::array<std::uintptr_t, 2> stack = {1, 2};
  for (int id = 0; id < 1000; ++id) {
    std::string labels;
    SetLabel(labels, {"id", std::to_string(id)});
    table.Add({.stack = stack, .labels = LabelSet(labels)}, {.count = 1});
  }
  ASSERT_LT(table.size(), 30U);
  std::int64_t total_count = 0;
  for (std::uint32_t index = 0; index < table.size(); ++index) {
    EXPECT_EQ(table.GetKey(index).stack.size(), stack.size());
    total_count += table.GetValue(index).count;
  }
  EXPECT_EQ(total_count, 1000);
}

}  // namespace
}  // namespace weft::internal
