// Defines a wrapper of a libc function. Calls reach it in one of three ways:
//
// - By default the wrapper has the function's name. The loader then binds every object's calls to
//   it, if the object that contains weft precedes libc in the lookup order.
// - A static program cannot have two definitions of a name. With WEFT_STATIC_WRAPPERS the wrapper
//   is named __wrap_<name>, and the linker's --wrap option redirects the calls.
// - Where the loader has bound calls to libc, as it has for a library that dlopen loads,
//   activate_wrappers.cc rebinds them.
#ifndef WEFT_SYSCALL_WRAPPER_H_
#define WEFT_SYSCALL_WRAPPER_H_

#include <atomic>

#include "weft/base/interposed.h"
#include "weft/base/platform.h"

namespace weft::internal {

// The part of a wrapper's state that does not depend on its signature. Only constructors that the
// loader runs access the fields that are not atomic, except for `name`.
struct WrapperRecord {
  const char* const name;
  // The function to which calls are forwarded, or null until it is resolved. Accesses are relaxed.
  std::atomic<void*> next_definition{nullptr};
  void* address = nullptr;
  // The definition whose callers are rebound to the wrapper, or null if that is not needed.
  void* replaced_definition = nullptr;
  WrapperRecord* next_record = nullptr;
};

// The list of this copy of weft's wrappers. It is hidden because a process may have several copies.
[[gnu::visibility("hidden")]] extern constinit WrapperRecord* first_wrapper_record;

// Returns `linked_definition` unless it is null. Otherwise returns the next definition of `name` in
// lookup order, or null if there is none.
[[gnu::visibility("hidden")]] void* FindNextDefinition(const char* name, void* linked_definition);
[[noreturn]] void ReportMissingDefinition(const char* name);

// The function to which a wrapper forwards its calls.
template <class Function>
class NextDefinition {
 public:
  // `linked_definition` is a sanitizer's interceptor, libc's function in a static link, or null.
  constexpr NextDefinition(const char* name, Function* linked_definition)
      : record_{.name = name}, linked_definition_(linked_definition) {}

  const char* name() const { return record_.name; }

  // This runs at startup, because dlsym is not safe in a signal handler or in the runtime.
  WEFT_ALWAYS_INLINE void Register(Function* wrapper) {
    Resolve();
    record_.address = reinterpret_cast<void*>(wrapper);
    record_.next_record = first_wrapper_record;
    first_wrapper_record = &record_;
  }

  Function* Get() {
    Function* function = Load();
    if (function == nullptr) function = Resolve();
    if (function == nullptr) ReportMissingDefinition(name());
    return function;
  }

  template <class... Args>
  WEFT_ALWAYS_INLINE auto operator()(Args... args) {
    Function* function = Load();
    if (function == nullptr) [[unlikely]] {
      return ResolveAndCall(args...);
    }
    return function(args...);
  }

 private:
  WEFT_ALWAYS_INLINE Function* Load() const {
    return reinterpret_cast<Function*>(record_.next_definition.load(std::memory_order_relaxed));
  }

  Function* Resolve() {
    void* const function = FindNextDefinition(name(), reinterpret_cast<void*>(linked_definition_));
    record_.next_definition.store(function, std::memory_order_relaxed);
    return reinterpret_cast<Function*>(function);
  }

  // Handles calls from shared libraries' initializers, which run before the executable's.
  template <class... Args>
  [[gnu::cold, gnu::noinline]] auto ResolveAndCall(Args... args) {
    return Get()(args...);
  }

  WrapperRecord record_;
  Function* linked_definition_;
};

}  // namespace weft::internal

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#ifdef WEFT_STATIC_WRAPPERS
// The build finds the names for --wrap by searching the compiled objects for the second prefix.
#define WEFT_WRAPPER_SYMBOL(name) "__wrap_" #name
#define WEFT_DECLARE_LINKED_DEFINITION(Result, name, parameters) \
  extern "C" Result weft_linked_##name parameters asm("__real_" #name)
#else
#define WEFT_WRAPPER_SYMBOL(name) #name
#define WEFT_DECLARE_LINKED_DEFINITION(Result, name, parameters) \
  extern "C" [[gnu::weak]] Result weft_linked_##name parameters asm("__interceptor_" #name)
#endif

// Begins the definition of the wrapper of `name`. In the body that follows, `next_<name>` calls
// libc's function. Assembler labels avoid conflicts with libc's declarations, redirects and inline
// definitions. The alias gives the wrapper's address, where its name could resolve to libc's. It is
// never called, and is nothrow because GCC warns if only its target is.
#define WEFT_WRAPPER(Result, name, parameters)                                      \
  WEFT_DECLARE_LINKED_DEFINITION(Result, name, parameters);                         \
  static constinit ::weft::internal::NextDefinition<Result parameters> next_##name( \
      #name, weft_linked_##name);                                                   \
  [[gnu::alias(WEFT_WRAPPER_SYMBOL(name)),                                          \
    gnu::nothrow]] static Result weft_alias_##name parameters;                      \
  [[gnu::constructor(101)]] static void Register_##name() {                         \
    next_##name.Register(weft_alias_##name);                                        \
  }                                                                                 \
  extern "C" [[gnu::visibility("default"), gnu::used]] WEFT_INTERPOSED Result       \
      weft_wrapper_##name parameters asm(WEFT_WRAPPER_SYMBOL(name));                \
  Result weft_wrapper_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

#endif  // WEFT_SYSCALL_WRAPPER_H_
