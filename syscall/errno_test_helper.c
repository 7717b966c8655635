#include <errno.h>

int ReadErrnoAfterWaitInC(void (*wait)(void)) {
  errno = EDOM;
  wait();
  return errno;
}
