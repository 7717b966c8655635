// Implements weft::StartCpuAccounting.

#ifndef WEFT_DEBUG_INTERNAL_PROFILE_CPU_ACCOUNTING_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_CPU_ACCOUNTING_H_

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/debug/labels.h"

namespace weft::internal {

absl::Status StartCpuAccountingSession(std::span<const std::string_view> keys);
absl::Status StopCpuAccountingSession();

// Visits nothing unless the session is running.
void ForEachLabelCpuTime(absl::FunctionRef<void(Label, Nanos)> visit);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_CPU_ACCOUNTING_H_
