// A shared library whose constructor calls back into the program, under the loader's lock.

void OnPluginLoaded(void);

static int is_initialized = 0;

__attribute__((constructor)) static void Initialize(void) {
  OnPluginLoaded();
  is_initialized = 1;
}

int IsPluginInitialized(void) { return is_initialized; }
