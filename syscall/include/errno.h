/* libc's <errno.h>, with an errno that is looked up at each use.
 *
 * libc declares __errno_location to be a constant function, so compilers call it once and reuse the
 * address. After a wait that resumed on another thread, that is the old thread's errno. This file
 * comes first on the include path, so it also applies to code that is included before weft's
 * headers. It is valid in every version of C and C++. */
#ifndef WEFT_SYSCALL_INCLUDE_ERRNO_H_
#define WEFT_SYSCALL_INCLUDE_ERRNO_H_

#pragma GCC system_header

#include_next <errno.h>

#ifndef __ASSEMBLER__

extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __artificial__)) int*
weft_errno_location(void) {
  int* (*get_location)(void) = __errno_location;
  __asm__ __volatile__("" : "+r"(get_location)); /* Hides the function from the optimizer. */
  return get_location();
}

#undef errno
#define errno (*weft_errno_location())

#endif /* __ASSEMBLER__ */
#endif /* WEFT_SYSCALL_INCLUDE_ERRNO_H_ */
