// State that libc keeps for each thread, and that the wrappers report, so that a scheduler can move
// it with the task that set it or keep that task on its thread.

#ifndef WEFT_SYSCALL_THREAD_OWNED_STATE_H_
#define WEFT_SYSCALL_THREAD_OWNED_STATE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft {

// Bits of ThreadState::modified_state. A wrapper sets one; the scheduler clears it.
inline constexpr std::uint32_t kLocaleModified = 1U << 0;
inline constexpr std::uint32_t kSignalMaskModified = 1U << 1;

// Answers pthread_getattr_np for threads that run tasks on other stacks.
//
// It is called, outside the runtime, when a thread that has a ThreadState::worker asks about
// itself. It returns the stack to report, or an empty span to report the thread's own.
using StackBoundsProvider = std::span<std::byte> (*)();
extern constinit std::atomic<StackBoundsProvider> stack_bounds_provider;

// The number of threads that are in dl_iterate_phdr, which holds a lock that an unwinder may need.
extern constinit std::atomic<int> loader_iteration_count;

}  // namespace weft

#endif  // WEFT_SYSCALL_THREAD_OWNED_STATE_H_
