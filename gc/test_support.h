#ifndef WEFT_GC_TEST_SUPPORT_H_
#define WEFT_GC_TEST_SUPPORT_H_

#include <array>
#include <atomic>
#include <source_location>

#include "weft/gc/gc.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft::gc {

inline constexpr std::array kModes = {Mode::kBackground, Mode::kForce, Mode::kForceBlock};

class ScopedSettings {
 public:
  explicit ScopedSettings(const Settings& settings) { Configure(settings); }
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings() { Configure(previous_settings_); }

 private:
  const Settings previous_settings_ = GetSettings();
};

// An object with a destructor, which counts its live instances.
struct Counted {
  explicit Counted(int initial_value = 0) : value(initial_value) { ++instance_count; }
  Counted(const Counted& other) : value(other.value), next(other.next) { ++instance_count; }
  Counted& operator=(const Counted&) = default;
  ~Counted() { --instance_count; }

  static inline std::atomic<int> instance_count = 0;

  int value;
  Ptr<Counted> next;
};

// Runs `body` on a new goroutine and waits until that has exited, so that no stack holds a stale
// pointer to the garbage that `body` allocated.
template <class F>
void RunOnTemporaryGoroutine(F body,
                             std::source_location location = std::source_location::current()) {
  WaitGroup group;
  group.Go(body);
  group.Wait();
  WaitForOtherGoroutines(location);
}

inline void CollectAndDestroy(Mode mode = Mode::kBackground) {
  Collect(mode);
  AwaitDestructors();
}

// Collects and then reuses the freed slots, so that an object that was freed in error is corrupted.
inline void CollectAndOverwrite(Mode mode = Mode::kBackground) {
  CollectAndDestroy(mode);
  for (int i = 0; i < 3000; ++i) New<int>(-1);
}

}  // namespace weft::gc

#endif  // WEFT_GC_TEST_SUPPORT_H_
