// Memory for packed stacks.
//
// Records are bump-allocated in a page, which has a reference count and is reused when its last
// record is freed. Stacks that are packed together tend to wake together. If they do not, a record
// retains one page, which is what its stack would have used unpacked.
#ifndef WEFT_STACK_INTERNAL_PACKED_STACK_STORE_H_
#define WEFT_STACK_INTERNAL_PACKED_STACK_STORE_H_

#include <atomic>
#include <cstddef>
#include <span>

#include "weft/base/page_vector.h"

namespace weft::internal {

// One thread at a time, the owner, may call Allocate and Trim. Any thread may call the other
// methods.
class PackedStackStore {
 public:
  PackedStackStore() = default;
  PackedStackStore(const PackedStackStore&) = delete;
  PackedStackStore& operator=(const PackedStackStore&) = delete;
  ~PackedStackStore();

  // Returns a record of `size` bytes, a multiple of 8, or null if it does not fit in a page or
  // memory is exhausted.
  std::byte* Allocate(std::size_t size);
  void Free(std::byte* record);
  void Trim();

  static std::span<std::byte> GetPayload(std::byte* record) {
    if (record == nullptr) return {};
    return {record + sizeof(std::size_t), *reinterpret_cast<std::size_t*>(record)};
  }

  std::size_t resident_bytes() const { return resident_bytes_.load(std::memory_order_relaxed); }

 private:
  struct PageHeader {
    // One for each record, plus one while this is `current_page_`.
    std::atomic<std::size_t> reference_count{1};
    PageHeader* next_empty = nullptr;
  };

  bool StartNewPage();
  bool AddMapping();
  void DropReference(PageHeader& page);

  // Only the owner accesses these fields.
  PageHeader* current_page_ = nullptr;
  std::size_t current_page_offset_ = 0;
  PageVector<std::byte*> mappings_;
  PageVector<std::byte*> released_pages_;  // These pages are not resident.

  // A lock-free stack. Any thread pushes and only the owner pops, so there is no ABA problem.
  std::atomic<PageHeader*> empty_pages_{nullptr};
  std::atomic<std::size_t> resident_bytes_{0};
};

}  // namespace weft::internal

#endif  // WEFT_STACK_INTERNAL_PACKED_STACK_STORE_H_
