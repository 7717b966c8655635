// An interposer that calls libc directly instead of the next definition.
#include <dlfcn.h>
#include <pthread.h>

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  int (*lock)(pthread_mutex_t*) = dlsym(dlopen("libc.so.6", RTLD_NOW), "pthread_mutex_lock");
  return lock(mutex);
}
