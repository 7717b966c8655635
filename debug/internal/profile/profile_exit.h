#ifndef WEFT_DEBUG_INTERNAL_PROFILE_PROFILE_EXIT_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_PROFILE_EXIT_H_

namespace weft::internal {

// Stops and writes each profile that this process has started with StartProfile. It reports a
// failure as a warning.
void StopProfilesAtExit();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_PROFILE_EXIT_H_
