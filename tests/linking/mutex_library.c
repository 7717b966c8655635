// A shared library that knows nothing of weft, and returns with a recursive mutex locked.
#define _GNU_SOURCE
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

// The loader binds this reference as data, and the one in UnlockMutex as a call.
static int (*volatile lock_function)(pthread_mutex_t*) = &pthread_mutex_lock;

void LockMutex(void) { lock_function(&mutex); }
void UnlockMutex(void) { pthread_mutex_unlock(&mutex); }
