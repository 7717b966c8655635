// Lets a test simulate a kernel or a container that lacks a system call.
#ifndef WEFT_BASE_DENY_SYSCALLS_H_
#define WEFT_BASE_DENY_SYSCALLS_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "weft/base/fatal.h"

namespace weft::internal {

// Returns whether seccomp is available. It is not under an emulator.
inline bool CanDenySyscalls() { return prctl(PR_GET_SECCOMP) >= 0; }

// Makes the system calls in `numbers` fail with `error` on this thread and on threads that it
// starts. This cannot be undone, so call it in a dedicated thread or in a death test.
inline void DenySyscalls(std::initializer_list<std::uint32_t> numbers,
                         std::uint32_t error = EPERM) {
  WEFT_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  for (const std::uint32_t number : numbers) {
    std::array<sock_filter, 4> instructions = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{.len = instructions.size(), .filter = instructions.data()};
    WEFT_CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  }
}

}  // namespace weft::internal

#endif  // WEFT_BASE_DENY_SYSCALLS_H_
