#ifndef WEFT_BASE_START_THREAD_H_
#define WEFT_BASE_START_THREAD_H_

#include <pthread.h>

#include <csignal>
#include <cstddef>
#include <span>

namespace weft::internal {

// Starts a thread that calls `body(argument)` with `signal_mask`, on `stack` unless that is empty.
// Returns an errno value.
inline int StartThread(pthread_t& thread, const sigset_t& signal_mask, std::span<std::byte> stack,
                       void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &signal_mask);
  if (!stack.empty()) pthread_attr_setstack(&attributes, stack.data(), stack.size());
  const int error = pthread_create(&thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  return error;
}

// The search for leaks must pause, with SIGPROF, each thread that uses the program's objects.
enum class HelperKind : bool { kRuntime, kUsesProgramObjects };

// Starts a thread that calls `kBody(argument)`, and that blocks signals, so that it receives none
// that is intended for the program's threads.
template <auto kBody, class T>
int StartHelperThread(pthread_t& thread, T& argument, HelperKind kind = HelperKind::kRuntime) {
  sigset_t blocked_signals;
  sigfillset(&blocked_signals);
  if (kind == HelperKind::kUsesProgramObjects) sigdelset(&blocked_signals, SIGPROF);
  const auto body = [](void* pointer) -> void* {
    kBody(*static_cast<T*>(pointer));
    return nullptr;
  };
  return StartThread(thread, blocked_signals, {}, body, &argument);
}

inline void SetThreadName(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace weft::internal

#endif  // WEFT_BASE_START_THREAD_H_
