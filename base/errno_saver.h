#ifndef WEFT_BASE_ERRNO_SAVER_H_
#define WEFT_BASE_ERRNO_SAVER_H_

#include <cerrno>

namespace weft::internal {

// Restores errno at the end of a scope, so that the runtime's system calls do not change the
// caller's value.
class ErrnoSaver {
 public:
  ErrnoSaver() = default;
  ErrnoSaver(const ErrnoSaver&) = delete;
  ErrnoSaver& operator=(const ErrnoSaver&) = delete;
  ~ErrnoSaver() { errno = saved_errno_; }

 private:
  int saved_errno_ = errno;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_ERRNO_SAVER_H_
