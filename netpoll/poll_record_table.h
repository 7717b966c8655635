#ifndef WEFT_NETPOLL_POLL_RECORD_TABLE_H_
#define WEFT_NETPOLL_POLL_RECORD_TABLE_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "weft/netpoll/poll_event.h"

namespace weft::internal {

// Maps each descriptor number to its PollRecord. Records never move: they are stored in blocks that
// are mapped on demand, each twice the size of the previous one. This class is thread-safe.
class PollRecordTable {
 public:
  PollRecordTable() = default;
  PollRecordTable(const PollRecordTable&) = delete;
  PollRecordTable& operator=(const PollRecordTable&) = delete;
  ~PollRecordTable();

  // Returns null if the block that contains `fd` has not been created.
  PollRecord* Find(int fd) const {
    if (fd < 0) return nullptr;
    const std::size_t block_index = GetBlockIndex(fd);
    // Acquire pairs with Create.
    PollRecord* const records = blocks_[block_index].load(std::memory_order_acquire);
    return records == nullptr ? nullptr
                              : records + (fd + kFirstBlockSize - GetBlockSize(block_index));
  }

  // Creates the block that contains `fd`, which must not be negative.
  PollRecord& Create(int fd);

 private:
  static constexpr std::size_t kFirstBlockSize = 256;  // This many records fill one page.

  static constexpr std::size_t GetBlockIndex(int fd) {
    return std::bit_width((fd / kFirstBlockSize) + 1) - 1;
  }
  static constexpr std::size_t GetBlockSize(std::size_t block_index) {
    return kFirstBlockSize << block_index;
  }

  std::array<std::atomic<PollRecord*>, 24> blocks_{};  // This many blocks cover every int.
};

}  // namespace weft::internal

#endif  // WEFT_NETPOLL_POLL_RECORD_TABLE_H_
