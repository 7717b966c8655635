#include "weft/base/signal_stack.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "weft/base/arena.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/process_limits.h"

namespace weft::internal {
namespace {

// This is a multiple of every page size that Linux uses.
constexpr std::size_t kGuardSize = 64 << 10;

}  // namespace

SignalStack::SignalStack() {
  const ErrnoSaver errno_saver;
  WEFT_CHECK(sigaltstack(nullptr, &previous_) == 0);
  // A stack cannot be replaced while a handler runs on it.
  if (previous_.ss_size >= kSize || (previous_.ss_flags & SS_ONSTACK) != 0) return;

  mapping_ = static_cast<std::byte*>(MapPages(kGuardSize + kSize));
  const stack_t stack{.ss_sp = mapping_ + kGuardSize, .ss_flags = 0, .ss_size = kSize};
  if (mprotect(mapping_, kGuardSize, PROT_NONE) != 0 || sigaltstack(&stack, nullptr) != 0) {
    Fatal("cannot install a thread's signal stack (%s); %s", strerrordesc_np(errno),
          DescribeMemoryLimits().data());
  }
}

SignalStack::~SignalStack() {
  if (mapping_ == nullptr) return;
  const ErrnoSaver errno_saver;
  stack_t current{};
  WEFT_CHECK(sigaltstack(nullptr, &current) == 0);
  // If the program has installed another stack since the constructor, it stays installed.
  if (current.ss_sp == mapping_ + kGuardSize) WEFT_CHECK(sigaltstack(&previous_, nullptr) == 0);
  UnmapPages(mapping_, kGuardSize + kSize);
}

}  // namespace weft::internal
