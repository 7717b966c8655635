#ifndef WEFT_DEBUG_INTERNAL_LEAKS_PROCESS_MEMORY_H_
#define WEFT_DEBUG_INTERNAL_LEAKS_PROCESS_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/base/page_vector.h"
#include "weft/debug/internal/byte_buffer.h"

namespace weft::internal {

// Reads the process's own memory through /proc, where a read of a guard page or of unmapped memory
// fails and does not fault. It does not call malloc.
class ProcessMemory {
 public:
  ProcessMemory() = default;
  ProcessMemory(const ProcessMemory&) = delete;
  ProcessMemory& operator=(const ProcessMemory&) = delete;
  ~ProcessMemory();

  // Lists the mappings that may hold pointers. Returns false, with errno set, on failure.
  bool Open();

  // These two remove memory from the scan.
  void Exclude(const void* begin, std::size_t size);
  // Removes the frames below `address` of a thread's stack.
  void ExcludeFramesBelow(const void* address);

  // Call this after an exclusion, before the next two methods.
  void SortExclusions();

  bool IsScanned(std::uintptr_t address) const;

  // Visits the aligned words of every page that is scanned and has been touched. Returns false,
  // with errno set, if it may have missed some.
  bool Scan(absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit);

  // Returns whether it has filled `output` from `address`.
  bool Read(std::uintptr_t address, std::span<std::byte> output) const;

 private:
  // The bounds are stored inverted, so that the scan does not take them for pointers.
  class Range {
   public:
    Range(std::uintptr_t begin, std::uintptr_t end) : begin_(~begin), end_(~end) {}

    std::uintptr_t begin() const { return ~begin_; }
    std::uintptr_t end() const { return ~end_; }

   private:
    std::uintptr_t begin_;
    std::uintptr_t end_;
  };

  // Returns null if none of `ranges`, which are sorted and disjoint, contains `address`.
  static const Range* FindRange(const PageVector<Range>& ranges, std::uintptr_t address);

  bool ScanRange(Range range, absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit);
  void ScanTouchedRange(Range range,
                        absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit);

  int memory_fd_ = -1;
  int pagemap_fd_ = -1;
  PageVector<Range> mappings_;
  PageVector<Range> exclusions_;
  ByteBuffer pagemap_buffer_;
  ByteBuffer memory_buffer_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_LEAKS_PROCESS_MEMORY_H_
