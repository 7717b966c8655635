// Packing stores a suspended stack in less than one page.
//
// The stack's live bytes are copied to a compact store, and its pages are released and guarded.
// Unpacking restores the bytes at the same addresses, so pointers into the stack stay valid. From
// the end of Pack until Unpack begins, any access to them faults.
#ifndef WEFT_STACK_PACKER_H_
#define WEFT_STACK_PACKER_H_

#include <atomic>
#include <cstddef>
#include <span>

#include "weft/stack/allocator.h"
#include "weft/stack/internal/packed_stack_store.h"
#include "weft/stack/stack.h"

namespace weft {

// A handle to one stack's bytes while it is packed. It is one word, to be stored with the stack's
// context.
class PackedStack {
 public:
  // Returns whether the stack is packed.
  explicit operator bool() const { return record() != nullptr; }

  // Returns the bytes that belong directly below the stack's top, including the red zone, for
  // scanners and dumps. They are whole, aligned words, and valid from the end of Pack until Unpack.
  // The result is empty if the stack is not packed.
  std::span<const std::byte> bytes() const {
    return internal::PackedStackStore::GetPayload(record());
  }

  // Returns the copy of the `size` bytes at `address` in `stack`, or null if they are not all in
  // bytes().
  const std::byte* Find(const Stack& stack, const void* address, std::size_t size) const;

  // Returns whether a fault at `address` is an access to `stack` while it is packed or being
  // packed. A signal handler on any thread may call this.
  bool Explains(const Stack& stack, const void* address) const;

 private:
  friend class StackPacker;

  // Relaxed order suffices: the stack's owner orders every use except the one in Explains, which
  // only tests for null.
  std::byte* record() const { return record_.load(std::memory_order_relaxed); }

  std::atomic<std::byte*> record_{nullptr};
};

struct PackRequest {
  Stack stack;
  std::byte* stack_pointer = nullptr;  // The value saved in the stack's ExecutionContext.
  PackedStack* packed = nullptr;       // Must be empty. Pack sets it if it packs the stack.
  void* owner = nullptr;               // Identifies the request to the caller after sorting.
};

struct PackStats {
  std::size_t stacks = 0;       // The number of stacks that are packed.
  std::size_t live_bytes = 0;   // The total size of their bytes().
  std::size_t store_bytes = 0;  // The resident memory of the store.
};

// One thread at a time may call Pack or Trim, and any thread may call the other methods
// concurrently. Every method preserves errno, acquires no lock and never calls malloc. Destroying
// the packer discards the stacks that are still packed.
class StackPacker {
 public:
  // Creates a packer for stacks from `allocator`.
  explicit StackPacker(const StackAllocator& allocator);

  // Returns false on kernels without guard regions, where Pack packs nothing.
  bool available() const { return available_; }

  // Packs the stacks that are not locked in memory and whose live bytes fit in a page, while memory
  // is available, and returns their number. The other stacks are unchanged. None of the stacks may
  // be resumed during the call.
  //
  // Sorts `requests` by address, since adjacent stacks share system calls. Pass a few hundred at a
  // time, roughly in allocation order.
  std::size_t Pack(std::span<PackRequest> requests);

  // Restores a packed stack and empties `packed`, which costs one system call and one page fault.
  // Call this before resuming or freeing the stack.
  void Unpack(const Stack& stack, PackedStack& packed);

  // Releases the store's pages that unpacking has emptied.
  void Trim();

  PackStats stats() const;

 private:
  void AllocateRecord(PackRequest& request);
  std::size_t PackAdjacentStacks(std::span<PackRequest> run);
  void FreeRecord(PackedStack& packed);

  const bool available_;
  const bool merge_adjacent_stacks_;
  internal::PackedStackStore store_;
  std::atomic<std::size_t> stack_count_{0};
  std::atomic<std::size_t> live_bytes_{0};
};

}  // namespace weft

#endif  // WEFT_STACK_PACKER_H_
