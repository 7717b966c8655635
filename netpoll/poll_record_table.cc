#include "weft/netpoll/poll_record_table.h"

#include <atomic>
#include <cstddef>
#include <memory>

#include "weft/base/arena.h"
#include "weft/netpoll/poll_event.h"

namespace weft::internal {

PollRecordTable::~PollRecordTable() {
  for (std::size_t block_index = 0; block_index < blocks_.size(); ++block_index) {
    PollRecord* const records = blocks_[block_index].load(std::memory_order_relaxed);
    if (records != nullptr) UnmapPages(records, GetBlockSize(block_index) * sizeof(PollRecord));
  }
}

PollRecord& PollRecordTable::Create(int fd) {
  const std::size_t block_index = GetBlockIndex(fd);
  const std::size_t bytes = GetBlockSize(block_index) * sizeof(PollRecord);
  auto* const records = static_cast<PollRecord*>(MapPages(bytes));
  std::uninitialized_default_construct_n(records, GetBlockSize(block_index));
  PollRecord* expected = nullptr;
  // Release pairs with Find.
  if (!blocks_[block_index].compare_exchange_strong(expected, records, std::memory_order_release)) {
    UnmapPages(records, bytes);
  }
  return *Find(fd);
}

}  // namespace weft::internal
