// Succeeds if the program is static and the wrappers count its locks.
#include <sys/auxv.h>

#include <mutex>

#include "weft/base/thread_state.h"

int main() {
  std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  const bool has_loader = getauxval(AT_BASE) != 0;
  return !has_loader && weft::CurrentThread().lock_count == 1 ? 0 : 1;
}
