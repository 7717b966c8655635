#ifndef WEFT_BASE_FATAL_NOTE_H_
#define WEFT_BASE_FATAL_NOTE_H_

namespace weft::internal {

// Sets a message that is printed at most once if the program fails: directly after the message of a
// fatal error or check failure, or by an explicit call to PrintFatalNote. A null `note` clears it.
void SetFatalNote(const char* note);
void PrintFatalNote();

}  // namespace weft::internal

#endif  // WEFT_BASE_FATAL_NOTE_H_
