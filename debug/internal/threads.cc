#include "weft/debug/internal/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstddef>

#include "absl/base/no_destructor.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "weft/base/errno_saver.h"
#include "weft/base/signal_safe_lock.h"
#include "weft/debug/internal/id_map.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

struct ThreadRegistry {
  // It blocks signals, so a thread that the leak detector has paused does not hold it.
  SignalSafeLock lock;
  IdMap<RuntimeThread> threads;  // Guarded by `lock`.
};

ThreadRegistry& GetThreadRegistry() {
  static absl::NoDestructor<ThreadRegistry> registry;
  return *registry;
}

}  // namespace

void RegisterRuntimeThread(const void* stack_top) {
  ThreadRegistry& registry = GetThreadRegistry();
  const pid_t id = gettid();
  const RawRuntimeScope scope;
  const SignalSafeLockHolder holder(registry.lock);
  registry.threads[id] = {.id = id, .stack_top = stack_top};
}

void UnregisterRuntimeThread() {
  ThreadRegistry& registry = GetThreadRegistry();
  const RawRuntimeScope scope;
  const SignalSafeLockHolder holder(registry.lock);
  registry.threads.Erase(gettid());
}

bool IsRuntimeThread(pid_t thread_id) {
  ThreadRegistry& registry = GetThreadRegistry();
  const RawRuntimeScope scope;
  const SignalSafeLockHolder holder(registry.lock);
  return registry.threads.Find(thread_id) != nullptr;
}

void ForEachRuntimeThread(absl::FunctionRef<void(const RuntimeThread&)> visit) {
  ThreadRegistry& registry = GetThreadRegistry();
  const RawRuntimeScope scope;
  const SignalSafeLockHolder holder(registry.lock);
  registry.threads.ForEach([&](auto /*id*/, const RuntimeThread& thread) { visit(thread); });
}

bool ForEachThreadId(absl::FunctionRef<void(pid_t)> visit) {
  const int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return false;
  alignas(dirent64) std::array<std::byte, 2048> entries;
  ssize_t size = 0;
  while ((size = getdents64(fd, entries.data(), entries.size())) > 0) {
    for (const std::byte* entry = entries.data(); entry < entries.data() + size;) {
      pid_t id = 0;
      const auto* name = reinterpret_cast<const char*>(entry + offsetof(dirent64, d_name));
      if (absl::SimpleAtoi(name, &id)) visit(id);
      entry += reinterpret_cast<const dirent64*>(entry)->d_reclen;
    }
  }
  const ErrnoSaver errno_saver;
  close(fd);
  return size == 0;
}

bool IsThreadAlive(pid_t thread_id) { return syscall(SYS_tgkill, getpid(), thread_id, 0) == 0; }

}  // namespace weft::internal
