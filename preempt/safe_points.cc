#include "weft/preempt/safe_points.h"

#include <link.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>

#include "absl/base/attributes.h"
#include "weft/base/interposed.h"
#include "weft/base/jemalloc.h"
#include "weft/base/library_kind.h"
#include "weft/base/signal_context.h"
#include "weft/base/signal_stack.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/leaf_routines.h"

namespace weft::internal {
namespace {

// The system calls that wait for another thread or process, and restart after a signal handler.
constexpr auto kBlockingSyscalls = std::to_array<std::uint64_t>({
    SYS_read,     SYS_readv,    SYS_pread64,   SYS_write,        SYS_writev,          SYS_pwrite64,
    SYS_recvfrom, SYS_recvmsg,  SYS_recvmmsg,  SYS_sendto,       SYS_sendmsg,         SYS_sendmmsg,
    SYS_accept,   SYS_accept4,  SYS_connect,   SYS_sendfile,     SYS_splice,          SYS_tee,
    SYS_wait4,    SYS_waitid,   SYS_flock,     SYS_fcntl,        SYS_ioctl,           SYS_openat,
    SYS_preadv2,  SYS_pwritev2, SYS_getrandom, SYS_mq_timedsend, SYS_mq_timedreceive,
});

// The registers that the system call convention and the calling convention use.
#ifdef __x86_64__
constexpr std::array<std::uint8_t, 2> kSyscallInstruction = {0x0f, 0x05};
constexpr int kSyscallNumberRegister = REG_RAX;
constexpr int kSyscallResultRegister = REG_RAX;
constexpr int kSecondArgumentRegister = REG_RSI;

ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS std::uintptr_t GetLeafReturnAddress(
    const SignalContext& context) {
  return *reinterpret_cast<const std::uintptr_t*>(context.sp());
}
#else
constexpr std::array<std::uint8_t, 4> kSyscallInstruction = {0x01, 0x00, 0x00, 0xd4};
constexpr int kSyscallNumberRegister = 8;
constexpr int kSyscallResultRegister = 0;
constexpr int kSecondArgumentRegister = 1;

std::uintptr_t GetLeafReturnAddress(const SignalContext& context) {
  return context.general_registers()[30];
}
#endif

// After a signal, the pc of a system call is either on the instruction, so that it restarts, or
// directly after it with the result EINTR, which only a blocking call returns. [begin, end) is the
// text segment that contains the pc.
bool IsInBlockingCall(const SignalContext& context, std::uintptr_t begin, std::uintptr_t end) {
  const auto is_syscall = [&](std::uintptr_t address) {
    return address >= begin && address + kSyscallInstruction.size() <= end &&
           std::memcmp(reinterpret_cast<const void*>(address), kSyscallInstruction.data(),
                       kSyscallInstruction.size()) == 0;
  };
  const auto registers = context.general_registers();
  if (static_cast<std::int64_t>(registers[kSyscallResultRegister]) == -EINTR &&
      is_syscall(context.pc() - kSyscallInstruction.size())) {
    return true;
  }
  if (!is_syscall(context.pc())) return false;

  const std::uint64_t number = registers[kSyscallNumberRegister];
  if (number != SYS_futex) {
    return std::ranges::find(kBlockingSyscalls, number) != kBlockingSyscalls.end();
  }
  // A futex wake is part of releasing a lock, so only the waits count.
  const int command = static_cast<int>(registers[kSecondArgumentRegister]) & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI;
}

}  // namespace

SafePointDetector::SafePointDetector() {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* self) {
        static_cast<SafePointDetector*>(self)->AddLibrary(*library);
        return 0;
      },
      this);
}

void SafePointDetector::AddLibrary(const dl_phdr_info& library) {
  const LibraryKind kind = ClassifyLibrary(library.dlpi_name);
  // libm acquires no locks, so it counts as user code.
  if (kind == LibraryKind::kOther || kind == LibraryKind::kLibm) return;
  const bool is_libc = kind == LibraryKind::kLibc;
  const bool is_sanitizer = kind == LibraryKind::kSanitizer;

  const std::span segments(library.dlpi_phdr, library.dlpi_phnum);
  const std::byte* eh_frame_hdr = nullptr;
  for (const auto& segment : segments) {
    if (is_libc && segment.p_type == PT_GNU_EH_FRAME) {
      eh_frame_hdr = reinterpret_cast<const std::byte*>(library.dlpi_addr + segment.p_vaddr);
    }
  }
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::uintptr_t begin = library.dlpi_addr + segment.p_vaddr;
    text_segments_.push_back({begin, begin + segment.p_memsz, is_sanitizer, eh_frame_hdr});
  }
}

const SafePointDetector::TextSegment* SafePointDetector::FindTextSegment(std::uintptr_t pc) const {
  for (const TextSegment& text : text_segments_) {
    if (pc >= text.begin && pc < text.end) return &text;
  }
  return nullptr;
}

bool SafePointDetector::IsSafePoint(const ucontext_t& context) const {
  // Another signal handler is running, and the code that it interrupted is unknown.
  if (IsOnStack(context.uc_stack, SignalContext(context).sp())) return false;

  const SignalContext registers(context);
  if (IsInterposed(registers.pc())) return false;
  const TextSegment* text = FindTextSegment(registers.pc());
  if (text != nullptr && IsInBlockingCall(registers, text->begin, text->end)) return true;
  // jemalloc uses pthread mutexes, which the wrappers count even if it is linked statically.
  if (IsJemallocLinked() && CurrentThread().lock_count != 0) return false;
  if (text == nullptr) return true;

  // A leaf routine holds the same locks as its caller. A sanitizer calls it on behalf of user code.
  if (!IsInLeafRoutine(text->eh_frame_hdr, registers.pc())) return false;
  const std::uintptr_t return_address = GetLeafReturnAddress(registers);
  if (IsInterposed(return_address)) return false;
  const TextSegment* caller = FindTextSegment(return_address);
  return caller == nullptr || caller->is_sanitizer;
}

}  // namespace weft::internal
