#include "weft/net/library_scope.h"

#include <poll.h>
#include <pthread.h>

#include <atomic>
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "weft/base/fatal.h"
#include "weft/net/internal/library_interceptor.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/syscall/call_interceptor.h"

namespace weft::internal {

// The interceptor of the innermost scope of a goroutine or a plain thread, or null.
struct InterceptorSlot {
  LibraryInterceptor* interceptor = nullptr;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local InterceptorSlot thread_interceptor_slot;

namespace {

// Whether a libc wrapper has ever called FindActiveInterceptor.
constinit std::atomic<bool> wrappers_detected{false};

const LocalKey& GetSlotKey() {
  static const absl::NoDestructor<LocalKey> kKey;
  return *kKey;
}

// Returns null for a goroutine that has never had a scope. Unlike a GoroutineLocal it does not
// allocate, which matters because an allocator or a signal handler may make a wrapped call.
[[gnu::noinline]] InterceptorSlot* FindInterceptorSlot() {
  if (const Goroutine* self = CurrentGoroutine()) {
    if (self->cold_data == nullptr) return nullptr;
    return static_cast<InterceptorSlot*>(GetSlotKey().FindValue());
  }
  return &thread_interceptor_slot;
}

LibraryInterceptor* ExchangeInterceptor(LibraryInterceptor* interceptor) {
  InterceptorSlot* slot = FindInterceptorSlot();
  if (slot == nullptr) {
    slot = new InterceptorSlot;
    GetSlotKey().AddValue(slot, [](void* erased) { delete static_cast<InterceptorSlot*>(erased); });
  }
  return std::exchange(slot->interceptor, interceptor);
}

CallInterceptor* FindActiveInterceptor() {
  if (!wrappers_detected.load(std::memory_order_relaxed)) {
    wrappers_detected.store(true, std::memory_order_relaxed);
  }
  // A signal handler or a fiber is on another stack, where the goroutine must not wait.
  const Goroutine* const self = CurrentGoroutine();
  if (self != nullptr && !GetInnermostStack(*self).Contains(__builtin_frame_address(0))) {
    return nullptr;
  }
  const InterceptorSlot* const slot = FindInterceptorSlot();
  if (slot == nullptr || slot->interceptor == nullptr || slot->interceptor->is_in_call() ||
      HoldsStopTheWorldLock()) {
    return nullptr;
  }
  return slot->interceptor;
}

void InstallInterceptorFinder() {
  if (call_interceptor_finder.load(std::memory_order_acquire) != nullptr) return;
  GetSlotKey();  // FindActiveInterceptor must not be the first to call it.
  // A forked child has no runtime in which to wait.
  pthread_atfork(nullptr, nullptr, [] { call_interceptor_finder.store(nullptr); });
  call_interceptor_finder.store(&FindActiveInterceptor, std::memory_order_release);
}

void CheckWrappersAreActive() {
  if (wrappers_detected.load(std::memory_order_relaxed)) return;
  poll(nullptr, 0, 0);
  if (!wrappers_detected.load(std::memory_order_relaxed)) {
    Fatal("net::LibraryScope needs weft's libc wrappers, and this program's poll is not wrapped");
  }
}

}  // namespace
}  // namespace weft::internal

namespace weft::net {

LibraryScope::LibraryScope(const Context& context, const LibraryOptions& options)
    : interceptor_(std::make_unique<internal::LibraryInterceptor>(context, options)),
      outer_interceptor_(internal::ExchangeInterceptor(interceptor_.get())) {
  internal::InstallInterceptorFinder();
  internal::CheckWrappersAreActive();
}

LibraryScope::~LibraryScope() {
  if (internal::ExchangeInterceptor(outer_interceptor_) != interceptor_.get()) {
    internal::Fatal("a net::LibraryScope was destroyed out of order, or on another goroutine");
  }
}

}  // namespace weft::net
