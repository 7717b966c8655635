#ifndef WEFT_TESTS_LINKING_TEST_SUPPORT_H_
#define WEFT_TESTS_LINKING_TEST_SUPPORT_H_

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "gtest/gtest.h"
#include "weft/base/fatal.h"

// Runs the statements in a child process, because weft is never unloaded. They use WEFT_CHECK.
#define EXPECT_CHILD_SUCCEEDS(...)           \
  EXPECT_EXIT(                               \
      {                                      \
        alarm(::weft::kChildTimeoutSeconds); \
        __VA_ARGS__;                         \
        std::exit(0);                        \
      },                                     \
      testing::ExitedWithCode(0), "")

// Returns the function `name` of the library `handle`, with the type that it is declared with.
#define FIND_FUNCTION(handle, name) ::weft::FindFunction<decltype(name)>(handle, #name)

namespace weft {

inline constexpr unsigned kChildTimeoutSeconds = 20;

inline std::string GetBuiltFilePath(const std::string& name) { return "tests/linking/" + name; }

inline void* LoadLibrary(const std::string& path, int flags = RTLD_NOW) {
  void* const handle = dlopen(path.c_str(), flags);
  if (handle == nullptr) internal::Fatal("dlopen: %s", dlerror());
  return handle;
}

// Loads a copy of the file, which the loader treats as another library.
inline void* LoadLibraryCopy(const std::string& path, int flags = RTLD_NOW) {
  const std::string copy_path = testing::TempDir() + "/copy" + std::to_string(getpid()) + ".so";
  std::filesystem::copy_file(path, copy_path);
  void* const handle = LoadLibrary(copy_path, flags);
  std::filesystem::remove(copy_path);
  return handle;
}

template <class Function>
Function* FindFunction(void* handle, const char* name) {
  void* const function = dlsym(handle, name);
  if (function == nullptr) internal::Fatal("dlsym: %s", dlerror());
  return reinterpret_cast<Function*>(function);
}

}  // namespace weft

#endif  // WEFT_TESTS_LINKING_TEST_SUPPORT_H_
