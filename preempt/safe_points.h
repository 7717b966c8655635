#ifndef WEFT_PREEMPT_SAFE_POINTS_H_
#define WEFT_PREEMPT_SAFE_POINTS_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <vector>

struct dl_phdr_info;  // NOLINT(readability-identifier-naming): libc names it.

namespace weft::internal {

// Determines from an interrupted thread's registers whether it may hold a lock of a system library.
// A statically linked library counts as user code.
class SafePointDetector {
 public:
  // Records the address ranges of the system libraries that are currently loaded.
  SafePointDetector();

  // See Interruption::at_safe_point. This is async-signal-safe.
  bool IsSafePoint(const ucontext_t& context) const;

 private:
  struct TextSegment {
    std::uintptr_t begin;
    std::uintptr_t end;
    bool is_sanitizer;
    const std::byte* eh_frame_hdr;  // Null unless the library's leaf routines acquire no locks.
  };

  void AddLibrary(const dl_phdr_info& library);
  // Returns null if `pc` is in user code.
  const TextSegment* FindTextSegment(std::uintptr_t pc) const;

  std::vector<TextSegment> text_segments_;
};

}  // namespace weft::internal

#endif  // WEFT_PREEMPT_SAFE_POINTS_H_
