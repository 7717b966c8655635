#include "weft/scheduler/internal/instrumentation/tsan.h"

#include <link.h>

#include <cstddef>
#include <span>

#include "absl/base/dynamic_annotations.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "weft/base/sanitizer.h"

namespace weft::internal {

void TsanIgnoreThreadLocals() {
  if constexpr (!kThreadSanitizer) return;
  const auto annotate = [](dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
    for (const ElfW(Phdr) & header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (header.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
        ABSL_ANNOTATE_BENIGN_RACE_SIZED(module->dlpi_tls_data, header.p_memsz, "thread-local");
      }
    }
    return 0;
  };
  dl_iterate_phdr(annotate, nullptr);
  // Abseil allocates a per-thread record at a thread's first wait. That write must not be
  // attributed to a goroutine.
  absl::Notification().WaitForNotificationWithTimeout(absl::Nanoseconds(1));
}

}  // namespace weft::internal
