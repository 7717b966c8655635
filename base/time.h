// The public types for times and durations.
#ifndef WEFT_BASE_TIME_H_
#define WEFT_BASE_TIME_H_

#include <chrono>
#include <cstdint>
#include <ratio>
#include <type_traits>

#include "absl/time/time.h"
#include "weft/base/clock.h"

namespace weft {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;
inline constexpr Time kNoDeadline = Time::max();

// A parameter type that accepts any std::chrono duration or an absl::Duration. A value that is out
// of range for Duration saturates instead of wrapping, and a fraction of a nanosecond rounds up.
class AnyDuration {
 public:
  template <class Rep, class Period>
  constexpr AnyDuration(std::chrono::duration<Rep, Period> duration)  // NOLINT: implicit by design
      : nanos_(Saturate(duration)) {}
  AnyDuration(absl::Duration duration)  // NOLINT: implicit by design
      : nanos_(absl::ToInt64Nanoseconds(absl::Ceil(duration, absl::Nanoseconds(1)))) {}

  constexpr operator Duration() const { return Duration(nanos_); }  // NOLINT: implicit by design
  constexpr std::int64_t nanos() const { return nanos_; }

 private:
  template <class Rep, class Period>
  static constexpr std::int64_t Saturate(std::chrono::duration<Rep, Period> duration) {
    using Scale = std::ratio_divide<Period, std::nano>;
    if constexpr (std::is_integral_v<Rep> && Scale::den == 1) {
      std::int64_t nanos = 0;
      if (!__builtin_mul_overflow(duration.count(), Scale::num, &nanos)) return nanos;
      return duration.count() > 0 ? INT64_MAX : INT64_MIN;
    } else {
      const long double exact = std::chrono::duration<long double, std::nano>(duration).count();
      if (exact >= INT64_MAX) return INT64_MAX;
      if (!(exact > INT64_MIN)) return INT64_MIN;  // This includes NaN.
      const auto whole = static_cast<std::int64_t>(exact);
      return whole < exact ? whole + 1 : whole;
    }
  }

  std::int64_t nanos_;
};

namespace internal {

constexpr Nanos ToNanos(Time time) { return time.time_since_epoch().count(); }
constexpr Time ToTime(Nanos nanos) { return Time(Duration(nanos)); }

}  // namespace internal
}  // namespace weft

#endif  // WEFT_BASE_TIME_H_
