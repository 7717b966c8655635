// The layouts are specified in the Linux Standard Base, under "Exception Frames". A routine is a
// leaf if its frame description entry (FDE) adds no rule to those of its common information entry
// (CIE), which hold on entry to any function.
#include "weft/preempt/leaf_routines.h"

#include <algorithm>
#include <array>
#include <span>

namespace weft::internal {
namespace {

using Bytes = std::span<const std::uint8_t>;

struct TableHeader {
  std::array<std::uint8_t, 4> format;
  std::int32_t eh_frame;
  std::uint32_t entry_count;
};

// Both fields are offsets from the header. The entries follow the header, sorted by `start`.
struct TableEntry {
  std::int32_t start;
  std::int32_t fde;
};

// The common prefix of a CIE and an FDE.
struct RecordHeader {
  std::uint32_t length;      // The length of the record after this field.
  std::uint32_t cie_offset;  // The distance back from this field to the CIE; zero in a CIE.

  Bytes body() const {
    return {reinterpret_cast<const std::uint8_t*>(this + 1), length - sizeof(cie_offset)};
  }
};

struct FrameDescriptionEntry {
  RecordHeader record;
  std::int32_t start;
  std::uint32_t size;

  const RecordHeader& cie() const {
    return *reinterpret_cast<const RecordHeader*>(
        reinterpret_cast<const std::byte*>(&record.cie_offset) - record.cie_offset);
  }
  Bytes rules() const { return record.body().subspan(sizeof(start) + sizeof(size)); }
};

// The table has version 1, and all of its fields are four bytes long.
constexpr std::array<std::uint8_t, 4> kTableFormat = {1, 0x1b, 0x03, 0x3b};

// The expected CIE: version 1 and four-byte addresses, followed by the rules on entry.
#ifdef __x86_64__
// The canonical frame address is rsp + 8, and the return address is directly below it.
constexpr auto kEntryCie =
    std::to_array<std::uint8_t>({1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1});
#else
// The canonical frame address is sp, and the return address is in x30.
constexpr auto kEntryCie =
    std::to_array<std::uint8_t>({1, 'z', 'R', 0, 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0});
#endif

bool IsPadding(Bytes bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

bool HasEntryRulesOnly(const RecordHeader& cie) {
  const Bytes body = cie.body();
  return body.size() >= kEntryCie.size() &&
         std::ranges::equal(body.first(kEntryCie.size()), kEntryCie) &&
         IsPadding(body.subspan(kEntryCie.size()));
}

}  // namespace

bool IsInLeafRoutine(const std::byte* eh_frame_hdr, std::uintptr_t pc) {
  const auto* header = reinterpret_cast<const TableHeader*>(eh_frame_hdr);
  if (header == nullptr || header->format != kTableFormat) return false;

  const std::span table(reinterpret_cast<const TableEntry*>(header + 1), header->entry_count);
  const auto offset = static_cast<std::int64_t>(pc - reinterpret_cast<std::uintptr_t>(header));
  const auto next_entry = std::ranges::upper_bound(table, offset, {}, &TableEntry::start);
  if (next_entry == table.begin()) return false;

  const TableEntry& entry = next_entry[-1];
  const auto& fde = *reinterpret_cast<const FrameDescriptionEntry*>(eh_frame_hdr + entry.fde);
  return HasEntryRulesOnly(fde.cie()) && offset - entry.start < fde.size && IsPadding(fde.rules());
}

}  // namespace weft::internal
