#include "weft/stack/internal/packed_stack_store.h"

#include <algorithm>
#include <new>
#include <utility>

#include "weft/base/arena.h"
#include "weft/base/leak_checker.h"
#include "weft/stack/internal/virtual_memory.h"

namespace weft::internal {
namespace {

// One mapping holds about 10,000 packed stacks.
constexpr std::size_t kMappingBytes = 4 << 20;

}  // namespace

PackedStackStore::~PackedStackStore() {
  for (std::byte* mapping : mappings_) {
    UnregisterLeakCheckRoot(mapping, kMappingBytes);
    UnmapPages(mapping, kMappingBytes);
  }
}

std::byte* PackedStackStore::Allocate(std::size_t size) {
  const std::size_t bytes = sizeof(std::size_t) + size;
  if (sizeof(PageHeader) + bytes > GetPageSize()) return nullptr;
  if ((current_page_ == nullptr || current_page_offset_ + bytes > GetPageSize()) &&
      !StartNewPage()) {
    return nullptr;
  }
  std::byte* record = reinterpret_cast<std::byte*>(current_page_) + current_page_offset_;
  current_page_offset_ += bytes;
  current_page_->reference_count.fetch_add(1, std::memory_order_relaxed);
  new (record) std::size_t(size);
  return record;
}

bool PackedStackStore::StartNewPage() {
  if (current_page_ != nullptr) DropReference(*std::exchange(current_page_, nullptr));
  // Acquire pairs with the push in Unreference.
  PageHeader* empty_page = empty_pages_.load(std::memory_order_acquire);
  while (empty_page != nullptr &&
         !empty_pages_.compare_exchange_weak(empty_page, empty_page->next_empty,
                                             std::memory_order_acquire)) {
  }
  void* page = empty_page;
  if (page == nullptr) {
    if (released_pages_.empty() && !AddMapping()) return false;
    page = released_pages_.back();
    released_pages_.pop_back();
    resident_bytes_.fetch_add(GetPageSize(), std::memory_order_relaxed);
  }
  current_page_ = new (page) PageHeader;
  current_page_offset_ = sizeof(PageHeader);
  return true;
}

bool PackedStackStore::AddMapping() {
  std::byte* mapping = ReserveAddressSpace(kMappingBytes, Contents::kPackedStacks);
  if (mapping == nullptr) return false;
  RegisterLeakCheckRoot(mapping, kMappingBytes);  // Packed frames contain pointers.
  mappings_.push_back(mapping);
  for (std::size_t offset = 0; offset < kMappingBytes; offset += GetPageSize()) {
    released_pages_.push_back(mapping + offset);
  }
  return true;
}

void PackedStackStore::Free(std::byte* record) {
  DropReference(*reinterpret_cast<PageHeader*>(PageFloor(record)));
}

void PackedStackStore::DropReference(PageHeader& page) {
  // The last decrement must be ordered after every other thread's reads of its record.
  if (page.reference_count.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  page.next_empty = empty_pages_.load(std::memory_order_relaxed);
  while (!empty_pages_.compare_exchange_weak(page.next_empty, &page, std::memory_order_release,
                                             std::memory_order_relaxed)) {
  }
}

void PackedStackStore::Trim() {
  if (current_page_ != nullptr &&
      current_page_->reference_count.load(std::memory_order_relaxed) == 1) {
    DropReference(*std::exchange(current_page_, nullptr));
  }
  AdviceBatch batch(Advice::kRelease);
  // Acquire pairs with the push in Unreference.
  for (PageHeader* page = empty_pages_.exchange(nullptr, std::memory_order_acquire);
       page != nullptr;) {
    auto* bytes = reinterpret_cast<std::byte*>(std::exchange(page, page->next_empty));
    batch.Add(bytes, bytes + GetPageSize());
    released_pages_.push_back(bytes);
    resident_bytes_.fetch_sub(GetPageSize(), std::memory_order_relaxed);
  }
  batch.Submit();
}

}  // namespace weft::internal
