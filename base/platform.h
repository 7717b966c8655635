// Compiler and CPU requirements, and related constants.
#ifndef WEFT_BASE_PLATFORM_H_
#define WEFT_BASE_PLATFORM_H_

#if defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error "weft needs GCC 16 or Clang 22, or later: select one with `build --repo_env=CC=<compiler>`"
#elif __cplusplus < 202302L
#error "weft needs C++23: add `build --cxxopt=-std=c++23` to your .bazelrc"
#endif
#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "weft runs on Linux, on x86-64 and aarch64"
#endif

#include <cstddef>

// Clang uses the libstdc++ of the newest GCC that it finds, which can be older than GCC 16.
#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 16
#error "weft needs libstdc++ 16 or later: install GCC 16, or give Clang its --gcc-install-dir"
#endif

// Marks the few functions whose speed depends on being inlined.
#define WEFT_ALWAYS_INLINE [[gnu::always_inline]] inline

// The same, only in an optimized build. Otherwise every inlined local has a stack slot of its own,
// and the frames of one wait would not fit in a page.
#ifdef __OPTIMIZE__
#define WEFT_INLINE_IF_OPTIMIZED WEFT_ALWAYS_INLINE
#else
#define WEFT_INLINE_IF_OPTIMIZED inline
#endif

// The calling convention in which the caller saves its live registers and the callee saves none.
#define WEFT_PRESERVE_NONE __attribute__((preserve_none))

namespace weft::internal {

// Data that different threads write is kept this far apart.
inline constexpr std::size_t kCacheLineSize = 64;

// `alignment` must be a power of two.
constexpr std::size_t RoundUp(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

WEFT_ALWAYS_INLINE void PrefetchForWrite(const void* address) {
#ifdef __x86_64__
  // The builtin would prefetch only for reading, unless every user compiled with -mprfchw.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// The build defines WEFT_DEBUG_CHECKS in every mode except `-c opt`. NDEBUG is unsuitable: it can
// differ between the files of one program, and the checks keep state across inline functions.
#ifdef WEFT_DEBUG_CHECKS
inline constexpr bool kDebugChecks = true;
#else
inline constexpr bool kDebugChecks = false;
#endif

}  // namespace weft::internal

#endif  // WEFT_BASE_PLATFORM_H_
