// Kernel queries and restrictions for tests of stacks.
#ifndef WEFT_STACK_TESTING_KERNEL_H_
#define WEFT_STACK_TESTING_KERNEL_H_

#include <cstddef>
#include <string_view>

namespace weft::stack_testing {

// Makes guard regions and process_madvise fail in this process and its children. Allocators that
// are created afterward use their fallback. Linking //stack:old_kernel calls this before main.
void DenyGuardRegions();

// Returns whether a read of `address` would succeed.
bool IsReadable(const void* address);

// Returns a size field of /proc/self/status, such as "VmPTE", in bytes.
std::size_t ReadProcStatusBytes(std::string_view field);
std::size_t CountMappings();

// Limits further growth of the address space to `bytes`, as `ulimit -v` does. Returns false if the
// limit has no effect, as under an emulator.
bool LimitAddressSpace(std::size_t bytes);

}  // namespace weft::stack_testing

#endif  // WEFT_STACK_TESTING_KERNEL_H_
