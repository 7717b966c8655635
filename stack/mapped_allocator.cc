#include "weft/stack/mapped_allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <utility>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/page_vector.h"
#include "weft/base/spin_lock.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/sanitizer.h"

namespace weft::internal {
namespace {

void UnmapStack(const Stack& stack) {
  UnpoisonStack(stack);
  ReleaseAddressSpace(stack.bottom() - kStackGuardSize, stack.top);
}

class MappedAllocator final : public StackAllocator {
 public:
  ~MappedAllocator() override {
    for (const Stack& stack : table_) {
      if (stack) UnmapStack(stack);
    }
  }

  const char* name() const override { return "mapped"; }
  bool uses_guard_regions() const override { return uses_guard_regions_; }
  bool Trim() override { return false; }

  std::size_t Allocate(std::size_t limit, std::span<Stack> stacks) override {
    if (limit > kMaxStackLimit) {
      errno = EINVAL;
      return 0;
    }
    const int saved_errno = errno;
    const std::size_t size = RoundUpToPage(GetPaddedStackSize(std::max(limit, kMinStackLimit)));
    std::size_t count = 0;
    for (; count < stacks.size(); ++count) {
      const Stack stack = MapStack(size);
      if (!stack) break;
      stacks[count] = Register(stack);
    }
    if (count != 0) errno = saved_errno;
    return count;
  }

  void Free(std::span<const Stack> stacks) override {
    const ErrnoSaver errno_saver;
    for (const Stack& stack : stacks) {
      Unregister(stack);
      UnmapStack(stack);
    }
  }

  StackStats Measure() override {
    const ErrnoSaver errno_saver;
    StackStats stats;
    for (std::size_t index = 0; const std::optional<Stack> stack = GetEntry(index); ++index) {
      if (!*stack) continue;
      ++stats.stacks_in_use;
      stats.reserved_bytes += kStackGuardSize + stack->size;
      stats.resident_bytes += ResidencyReader().Read(stack->bottom(), stack->top, stack->top).bytes;
    }
    return stats;
  }

 private:
  static constexpr std::uint32_t kNoEntry = UINT32_MAX;

  Stack MapStack(std::size_t size) const {
    std::byte* guard = ReserveAddressSpace(kStackGuardSize + size);
    if (guard == nullptr) return {};
    std::byte* bottom = guard + kStackGuardSize;
    if (uses_guard_regions_ ? AdvisePages(Advice::kInstallGuard, guard, bottom)
                            : ProtectPages(PROT_NONE, guard, bottom)) {
      return {.top = bottom + size, .size = static_cast<std::uint32_t>(size)};
    }
    const ErrnoSaver errno_saver;
    ReleaseAddressSpace(guard, bottom + size);
    return {};
  }

  Stack Register(Stack stack) {
    const SpinLockHolder holder(lock_);
    if (first_free_index_ == kNoEntry) {
      stack.tag = table_.size();
      table_.push_back(stack);
    } else {
      stack.tag = std::exchange(first_free_index_, table_[first_free_index_].tag);
      table_[stack.tag] = stack;
    }
    return stack;
  }

  void Unregister(const Stack& stack) {
    const SpinLockHolder holder(lock_);
    WEFT_CHECK(table_[stack.tag].top == stack.top);
    table_[stack.tag] = {.tag = std::exchange(first_free_index_, stack.tag)};
  }

  std::optional<Stack> GetEntry(std::size_t index) {
    const SpinLockHolder holder(lock_);
    return index < table_.size() ? std::optional(table_[index]) : std::nullopt;
  }

  const bool uses_guard_regions_ = ProbeGuardRegions();

  SpinLock lock_{LockRank::kPool};
  // A stack's tag is its index. A free entry's tag is the index of the next free entry.
  PageVector<Stack> table_ ABSL_GUARDED_BY(lock_);
  std::uint32_t first_free_index_ ABSL_GUARDED_BY(lock_) = kNoEntry;
};

}  // namespace
}  // namespace weft::internal

std::unique_ptr<weft::StackAllocator> weft::MakeMappedStackAllocator() {
  return std::make_unique<internal::MappedAllocator>();
}
