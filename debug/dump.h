// Dumps the state and stack of every goroutine. docs/debugging.md describes the format.

#ifndef WEFT_DEBUG_DUMP_H_
#define WEFT_DEBUG_DUMP_H_

#include <string>

namespace weft {

// Returns a dump, or an empty string if no runtime is alive. It stops the world while it reads the
// stacks. Call it on any goroutine or thread, or in a StopTheWorld callback.
std::string DumpGoroutines();

// Writes a dump to standard error. A crash handler may call it: it does not call malloc, and it
// skips the stack of a thread that does not stop. weft's own fatal errors already print a dump.
void PrintGoroutines();

}  // namespace weft

#endif  // WEFT_DEBUG_DUMP_H_
