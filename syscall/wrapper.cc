#include "weft/syscall/wrapper.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string_view>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"

namespace weft::internal {

constinit WrapperRecord* first_wrapper_record = nullptr;

void* FindNextDefinition(const char* name, void* linked_definition) {
  if (linked_definition != nullptr) return linked_definition;
  const ErrnoSaver errno_saver;
  void* definition = dlsym(RTLD_NEXT, name);
  // If this object follows libc in the lookup order, the search for libc's symbols needs this one.
  if (definition == nullptr && std::string_view(name) == "dl_iterate_phdr") {
    definition = dlsym(RTLD_DEFAULT, name);
  }
  // An older libc lacks some symbols. This clears the error, so that the program's next dlerror
  // does not report it.
  if (definition == nullptr) dlerror();
  return definition;
}

void ReportMissingDefinition(const char* name) {
  // This does not use Fatal, which calls wrapped functions.
  Warn(
      "fatal error: the libc wrappers are not active: no shared libc defines %s; for a static "
      "program, pass --define=weft_libc_wrappers=static to Bazel, set the CMake property "
      "WEFT_STATIC, or use the pkg-config package weft-static",
      name);
  _exit(kFatalExitStatus);
}

}  // namespace weft::internal
