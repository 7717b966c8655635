// The kernel cannot replace a page with a guard atomically: it drops the page first, and an access
// at that moment gets a zeroed one. A run of stacks is therefore read-only while it is copied, and
// inaccessible until its guards are installed. These mprotect calls are undone immediately, so no
// extra mappings remain.
#include "weft/stack/packer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/process_limits.h"
#include "weft/stack/internal/virtual_memory.h"

namespace weft {
namespace {

using internal::Advice;
using internal::PackedStackStore;
using internal::PageCeil;
using internal::PageFloor;
using internal::ProtectPages;

// Frames contain sanitizers' red zones, which memcpy would report. `volatile` prevents the compiler
// from replacing the loop with memcpy.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void CopyFrames(std::byte* to,
                                                                      const std::byte* from,
                                                                      std::size_t bytes) {
  using Word [[gnu::may_alias]] = std::uintptr_t;
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(Word)) {
    *reinterpret_cast<Word*>(to + offset) = *reinterpret_cast<const volatile Word*>(from + offset);
  }
}

std::byte* GetFirstLivePage(const Stack& stack, const PackedStack& packed) {
  return PageFloor(stack.top - packed.bytes().size());
}

}  // namespace

const std::byte* PackedStack::Find(const Stack& stack, const void* address,
                                   std::size_t size) const {
  const std::span<const std::byte> live = bytes();
  const std::uintptr_t depth =
      reinterpret_cast<std::uintptr_t>(stack.top) - reinterpret_cast<std::uintptr_t>(address);
  return size <= depth && depth <= live.size() ? live.last(depth).data() : nullptr;
}

bool PackedStack::Explains(const Stack& stack, const void* address) const {
  return record() != nullptr && stack.Contains(address);
}

StackPacker::StackPacker(const StackAllocator& allocator)
    : available_(internal::ProbeGuardRegions()),
      merge_adjacent_stacks_(allocator.uses_guard_regions()) {}

std::size_t StackPacker::Pack(std::span<PackRequest> requests) {
  if (!available_) return 0;
  const internal::ErrnoSaver errno_saver;
  std::ranges::sort(requests, {}, [](const PackRequest& request) { return request.stack.top; });
  for (PackRequest& request : requests) AllocateRecord(request);

  const auto has_record = [](const PackRequest& request) { return bool{*request.packed}; };
  std::size_t packed_count = 0;
  for (auto first = requests.begin(); first != requests.end();) {
    first = std::find_if(first, requests.end(), has_record);
    const auto last = std::find_if_not(first, requests.end(), has_record);
    while (first != last) {
      const auto run_end =
          merge_adjacent_stacks_ ? internal::FindEndOfAdjacentStacks(first, last) : first + 1;
      packed_count += PackAdjacentStacks({first, run_end});
      first = run_end;
    }
  }
  return packed_count;
}

// Allocates the stack's record in the store, unless the stack is too deep or memory is exhausted.
void StackPacker::AllocateRecord(PackRequest& request) {
  WEFT_CHECK(!*request.packed);
  const Stack& stack = request.stack;
  const std::size_t depth = stack.top - request.stack_pointer + kRedZoneSize;
  const std::size_t size = internal::RoundUp(std::max<std::size_t>(depth, 1), sizeof(void*));
  std::byte* record = size <= stack.size ? store_.Allocate(size) : nullptr;
  if (record == nullptr) return;
  request.packed->record_.store(record, std::memory_order_relaxed);
  stack_count_.fetch_add(1, std::memory_order_relaxed);
  live_bytes_.fetch_add(size, std::memory_order_relaxed);
}

std::size_t StackPacker::PackAdjacentStacks(std::span<PackRequest> run) {
  std::byte* begin = run.front().stack.bottom();
  std::byte* end = PageCeil(run.back().stack.top);
  // The store may not be locked, and mprotect may populate locked memory.
  const bool write_protected =
      !internal::IsMemoryLocked(begin, end - begin) && ProtectPages(PROT_READ, begin, end);
  bool guarded = false;
  if (write_protected) {
    for (const PackRequest& request : run) {
      const std::span<std::byte> copy = PackedStackStore::GetPayload(request.packed->record());
      CopyFrames(copy.data(), request.stack.top - copy.size(), copy.size());
    }
    // Installing a guard also drops its page, but with one TLB flush for each guard.
    if (ProtectPages(PROT_NONE, begin, end) &&
        internal::AdvisePages(Advice::kRelease, begin, end)) {
      internal::AdviceBatch guards(Advice::kInstallGuard);
      for (const PackRequest& request : run) {
        guards.Add(GetFirstLivePage(request.stack, *request.packed), PageCeil(request.stack.top));
      }
      guarded = guards.Submit();
    }
  }
  // This call merges mappings and never splits one, so it cannot fail.
  WEFT_CHECK(ProtectPages(PROT_READ | PROT_WRITE, begin, end));
  if (guarded) return run.size();

  for (const PackRequest& request : run) {
    if (write_protected) {
      Unpack(request.stack, *request.packed);
    } else {
      FreeRecord(*request.packed);
    }
  }
  return 0;
}

void StackPacker::Unpack(const Stack& stack, PackedStack& packed) {
  const internal::ErrnoSaver errno_saver;
  WEFT_CHECK(packed);
  WEFT_CHECK(internal::AdvisePages(Advice::kRemoveGuard, GetFirstLivePage(stack, packed),
                                   PageCeil(stack.top)));
  const std::span<const std::byte> copy = packed.bytes();
  CopyFrames(stack.top - copy.size(), copy.data(), copy.size());
  FreeRecord(packed);
}

void StackPacker::FreeRecord(PackedStack& packed) {
  stack_count_.fetch_sub(1, std::memory_order_relaxed);
  live_bytes_.fetch_sub(packed.bytes().size(), std::memory_order_relaxed);
  store_.Free(packed.record_.exchange(nullptr, std::memory_order_relaxed));
}

void StackPacker::Trim() {
  const internal::ErrnoSaver errno_saver;
  store_.Trim();
}

PackStats StackPacker::stats() const {
  return {.stacks = stack_count_.load(std::memory_order_relaxed),
          .live_bytes = live_bytes_.load(std::memory_order_relaxed),
          .store_bytes = store_.resident_bytes()};
}

}  // namespace weft
