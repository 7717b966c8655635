#include "weft/debug/internal/dump_printer.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/debugging/symbolize.h"
#include "weft/base/escaped_text.h"
#include "weft/base/page_vector.h"

// The linker defines these at the start of the executable and at the end of its code.
extern "C" const ElfW(Ehdr) __ehdr_start;
extern "C" const char etext[];

namespace weft::internal {
namespace {

using Entry = GoroutineSnapshot::Entry;
using GroupKey = GoroutineSnapshot::GroupKey;

// Further goroutines of a group or a cycle are only counted.
constexpr std::size_t kMaxListedGoroutines = 10;

// Subtracts the load address from an address in a position-independent executable.
std::uintptr_t ToFileAddress(std::uintptr_t address) {
  const auto load_address = reinterpret_cast<std::uintptr_t>(&__ehdr_start);
  const bool is_relocated = __ehdr_start.e_type == ET_DYN && address >= load_address &&
                            address < reinterpret_cast<std::uintptr_t>(etext);
  return is_relocated ? address - load_address : address;
}

// Abseil's symbolizer aborts if mmap fails, and the error being reported may be a lack of memory.
bool HasMemoryToSymbolize() {
  constexpr std::size_t kProbeSize = 2 << 20;
  void* const probe =
      mmap(nullptr, kProbeSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return probe != MAP_FAILED && munmap(probe, kProbeSize) == 0;
}

class SymbolizedFrame {
 public:
  explicit SymbolizedFrame(std::uintptr_t return_address)
      : call_address_(return_address - 1),
        has_name_(HasMemoryToSymbolize() && absl::Symbolize(reinterpret_cast<void*>(call_address_),
                                                            name_.data(), name_.size())) {}

  std::string_view name() const { return has_name_ ? name_.data() : kUnknownFunction; }

  void PrintTo(TextSink sink) const {
    sink(name());
    PrintFormatted(sink, " @ %#lx", ToFileAddress(call_address_));
  }

 private:
  std::array<char, 512> name_{};
  const std::uintptr_t call_address_;
  const bool has_name_;
};

void PrintIdAndName(TextSink sink, const GoroutineSnapshot& snapshot, const Entry& entry) {
  PrintFormatted(sink, "goroutine %lu", entry.id);
  if (entry.name_size == 0) return;
  PrintFormatted(sink, " %s",
                 EscapedText(snapshot.GetGoroutineName(entry), EscapedText::kQuoted).c_str());
}

void PrintHeading(TextSink sink, const GoroutineSnapshot& snapshot, const Entry& entry) {
  constexpr Nanos kMinute = 60 * kSecond;
  const GroupKey& key = snapshot.GetGroupKey(entry);
  PrintIdAndName(sink, snapshot, entry);
  PrintFormatted(sink, " [%s", key.state);
  if (entry.min_wait_duration >= 2 * kMinute) {
    PrintFormatted(sink, ", %ld minutes", entry.min_wait_duration / kMinute);
  } else if (entry.min_wait_duration >= kSecond) {
    PrintFormatted(sink, ", %ld s", entry.min_wait_duration / kSecond);
  }
  if (entry.mutex_holder_id != 0) {
    PrintFormatted(sink, ", held by goroutine %lu", entry.mutex_holder_id);
  }
  if (key.is_locked_to_thread) sink(", locked to thread");
  if (key.is_packed) sink(", packed");
  if (entry.parent_id == 0) {
    sink("] from a thread");
  } else {
    PrintFormatted(sink, "] from goroutine %lu", entry.parent_id);
  }
  if (entry.labels_size != 0) {
    sink(" ");
    PrintLabels(sink, snapshot.GetLabels(entry));
  }
  sink("\n");
}

void PrintGroup(TextSink sink, const GoroutineSnapshot& snapshot, std::span<const Entry> group) {
  const GroupKey& key = snapshot.GetGroupKey(group.front());
  if (group.size() > 1) PrintFormatted(sink, "%zu goroutines with one stack:\n", group.size());
  for (const Entry& entry : group | std::views::take(kMaxListedGoroutines)) {
    PrintHeading(sink, snapshot, entry);
  }
  if (group.size() > kMaxListedGoroutines) {
    PrintFormatted(sink, "and %zu more\n", group.size() - kMaxListedGoroutines);
  }
  if (key.has_run) {
    PrintBacktrace(sink, key.stack);
  } else {
    sink("    (not started)\n");
  }
  sink("  created by ");
  PrintFrame(sink, reinterpret_cast<std::uintptr_t>(key.start_site));
  sink("\n\n");
}

void PrintGroups(TextSink sink, const GoroutineSnapshot& snapshot) {
  const std::span<Entry> entries = snapshot.entries();
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.key_hash, entry.id); });
  const auto have_same_key = [](const Entry& a, const Entry& b) {
    return a.key_hash == b.key_hash;
  };
  PageVector<std::span<const Entry>> groups;
  for (const auto group : std::views::chunk_by(entries, have_same_key)) groups.push_back(group);
  std::ranges::sort(groups, {}, [](std::span<const Entry> group) { return group.front().id; });
  for (const std::span<const Entry> group : groups) PrintGroup(sink, snapshot, group);
}

// A goroutine waits for at most one Mutex, so each node of the wait-for graph has at most one edge.
// A walk has found a cycle when it reaches a node that the same walk has already visited.
void PrintMutexCycles(TextSink sink, const GoroutineSnapshot& snapshot) {
  struct Node {
    const Entry* entry;
    const Node* walk_start;  // Null until the node is visited.
  };
  PageVector<Node> nodes;
  for (const Entry& entry : snapshot.entries()) {
    if (entry.mutex_holder_id != 0) nodes.push_back({&entry, nullptr});
  }
  const auto get_id = [](const Node& node) { return node.entry->id; };
  std::ranges::sort(nodes, {}, get_id);
  const auto find_holder = [&](const Node& node) -> Node* {
    const std::uint64_t holder_id = node.entry->mutex_holder_id;
    Node* const holder = std::ranges::lower_bound(nodes, holder_id, {}, get_id);
    return holder != nodes.end() && get_id(*holder) == holder_id ? holder : nullptr;
  };

  for (Node& start : nodes) {
    Node* node = &start;
    for (; node != nullptr && node->walk_start == nullptr; node = find_holder(*node)) {
      node->walk_start = &start;
    }
    if (node == nullptr || node->walk_start != &start) continue;
    sink("deadlock: a cycle of Mutex waits:\n");
    const Node* const cycle_start = node;
    std::size_t cycle_length = 0;
    do {
      if (++cycle_length <= kMaxListedGoroutines) {
        sink("    ");
        PrintIdAndName(sink, snapshot, *node->entry);
        PrintFormatted(sink, " waits for a Mutex held by goroutine %lu\n",
                       node->entry->mutex_holder_id);
      }
      node = find_holder(*node);
    } while (node != cycle_start);
    if (cycle_length > kMaxListedGoroutines) {
      PrintFormatted(sink, "    and %zu more\n", cycle_length - kMaxListedGoroutines);
    }
    sink("\n");
  }
}

}  // namespace

bool IsInvokeWrapper(std::string_view function_name) {
  return function_name.starts_with("std::__invoke") || function_name == "std::invoke<>()";
}

void PrintFunctionName(TextSink sink, std::uintptr_t return_address) {
  sink(SymbolizedFrame(return_address).name());
}

void PrintFrame(TextSink sink, std::uintptr_t return_address) {
  SymbolizedFrame(return_address).PrintTo(sink);
}

void PrintBacktrace(TextSink sink, const Backtrace& stack) {
  if (stack.frames().empty()) sink("    (the stack is unavailable: its thread did not stop)\n");
  std::size_t frame_count = 0;
  for (const std::uintptr_t return_address : stack.frames()) {
    const SymbolizedFrame frame(return_address);
    if (!IsInvokeWrapper(frame.name())) {
      sink("    ");
      frame.PrintTo(sink);
      sink("\n");
    }
    if (++frame_count == Backtrace::kInnerFrameCount && stack.elided_count() != 0) {
      PrintFormatted(sink, "    (%s%zu frames elided)\n", stack.is_truncated() ? "over " : "",
                     stack.elided_count());
    }
  }
}

void PrintLabels(TextSink sink, LabelSet labels) {
  sink("{");
  const char* separator = "";
  for (const Label label : labels) {
    sink(std::exchange(separator, ", "));
    sink(EscapedText(label.key, EscapedText::kQuoted).c_str());
    sink(": ");
    sink(EscapedText(label.value, EscapedText::kQuoted).c_str());
  }
  sink("}");
}

void PrintSnapshot(TextSink sink, const GoroutineSnapshot& snapshot) {
  PrintMutexCycles(sink, snapshot);
  PrintGroups(sink, snapshot);
}

std::string FormatSnapshot(const GoroutineSnapshot& snapshot) {
  std::string text;
  PrintSnapshot([&](std::string_view chunk) { text += chunk; }, snapshot);
  return text;
}

}  // namespace weft::internal
