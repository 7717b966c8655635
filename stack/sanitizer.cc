#include "weft/stack/sanitizer.h"

#include <algorithm>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/thread_state.h"
#include "weft/stack/internal/virtual_memory.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

// Marks code that switches the sanitizer's current stack, or that reads red zones.
#ifdef __clang__
#define WEFT_UNINSTRUMENTED [[clang::disable_sanitizer_instrumentation, gnu::noinline]]
#else
#define WEFT_UNINSTRUMENTED [[gnu::no_sanitize("address", "thread"), gnu::noinline]]
#endif

namespace weft {
namespace {

WEFT_UNINSTRUMENTED void ForEachWord(const void* begin, const void* end,
                                     absl::FunctionRef<void(const void*)> visit) {
  for (const auto* word = static_cast<const void* const*>(begin); word < end; ++word) visit(*word);
}

}  // namespace

void ForEachWordOfFrames([[maybe_unused]] const ExecutionContext& context,
                         std::span<const std::byte> frames,
                         absl::FunctionRef<void(const void*)> visit) {
  ForEachWord(frames.data(), frames.data() + frames.size(), [&](const void* word) {
    visit(word);
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    void* begin = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(context.sanitizer.fiber, const_cast<void*>(word), &begin,
                                     &end) != nullptr) {
      ForEachWord(begin, end, visit);
    }
#endif
  });
}

namespace internal {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER)

void ResetSanitizerState(const Stack& stack) {
  // Clearing the whole shadow would make all of it resident. The search is slow in a range that
  // contains poison, so it uses short ranges.
  constexpr std::ptrdiff_t kStep = 2048;
  for (std::byte* from = stack.bottom(); from < stack.top; from += kStep) {
    if (__asan_region_is_poisoned(from, std::min(kStep, stack.top - from)) != nullptr) {
      return __asan_unpoison_memory_region(from, stack.top - from);
    }
  }
}

// Both calls precede the switch, because after it another thread may already be reading `from`.
WEFT_UNINSTRUMENTED void AnnounceSwitch(SanitizerState* from, SanitizerState& to) {
  __sanitizer_start_switch_fiber(from == nullptr ? nullptr : &from->fiber, to.bottom, to.size);
  __sanitizer_finish_switch_fiber(to.fiber, from == nullptr ? nullptr : &from->bottom,
                                  from == nullptr ? nullptr : &from->size);
}

#elif defined(ABSL_HAVE_THREAD_SANITIZER)

// ThreadSanitizer clears the access history of a range only when the range is mapped again.
void ResetSanitizerState(const Stack& stack) {
  const ErrnoSaver errno_saver;
  const ScopedTsanIgnoreAccesses tsan_ignore;
  WEFT_CHECK(RemapAddressSpace(stack.bottom(), PageCeil(stack.top)));
}

// Inside the runtime, a switch creates no happens-before edge, and each context ignores its
// accesses.
WEFT_UNINSTRUMENTED void AnnounceSwitch(SanitizerState* from, SanitizerState& to) {
  const bool in_runtime = CurrentThread().in_runtime.load(std::memory_order_relaxed);
  void* const self = __tsan_get_current_fiber();
  const bool is_new_fiber = to.fiber == nullptr;
  if (is_new_fiber) {
    if (in_runtime) TsanIgnoreSyncBegin();
    to.fiber = __tsan_create_fiber(0);
    if (in_runtime) TsanIgnoreSyncEnd();
  }
  if (from != nullptr) {
    from->fiber = self;
  } else if (in_runtime) {
    TsanIgnoreAccessesEnd();
  }
  __tsan_switch_to_fiber(to.fiber, in_runtime ? __tsan_switch_to_fiber_no_sync : 0);
  if (is_new_fiber && in_runtime) TsanIgnoreAccessesBegin();
  if (from == nullptr) __tsan_destroy_fiber(self);
}

#endif

}  // namespace internal
}  // namespace weft
