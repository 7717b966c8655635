#include "weft/stack/testing/kernel.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/stack/internal/virtual_memory.h"

namespace weft::stack_testing {

void DenyGuardRegions() {
  if (!internal::ProbeGuardRegions()) return;
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_madvise, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, std::to_underlying(internal::Advice::kInstallGuard), 0,
               1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{.len = std::size(program), .filter = program};
  WEFT_CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  WEFT_CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) ==
             0);
}

bool IsReadable(const void* address) {
  const internal::ErrnoSaver errno_saver;
  // The kernel reads the new mask before it rejects the invalid operation.
  const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(address) / 8 * 8;
  return syscall(SYS_rt_sigprocmask, -1, word, nullptr, 8) != 0 && errno != EFAULT;
}

std::size_t ReadProcStatusBytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stoul(line.substr(field.size() + 1)) << 10;
  }
  internal::Fatal("/proc/self/status has no %s", std::string(field).c_str());
}

std::size_t CountMappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

bool LimitAddressSpace(std::size_t bytes) {
  rlimit limit{};
  WEFT_CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
  const std::size_t requested = limit.rlim_cur = ReadProcStatusBytes("VmSize") + bytes;
  return setrlimit(RLIMIT_AS, &limit) == 0 && getrlimit(RLIMIT_AS, &limit) == 0 &&
         limit.rlim_cur == requested;
}

}  // namespace weft::stack_testing
