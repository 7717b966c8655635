#include "weft/debug/labels.h"

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/debug/internal/label_set.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft {

ScopedLabels::ScopedLabels(std::initializer_list<Label> labels)
    : outer_labels_(internal::ShareCurrentLabels()) {
  std::string encoded(internal::GetLabels(internal::CurrentGoroutine()).encoded());
  for (const Label& label : labels) {
    if (label.key.empty()) internal::Fatal("ScopedLabels: a label's key must not be empty");
    internal::SetLabel(encoded, label);
  }
  internal::SetCurrentLabels(internal::MakeSharedLabels(std::move(encoded)));
  internal::Trace(
      {.type = internal::Event::kLabelsBegin, .goroutine = internal::CurrentGoroutine()});
}

ScopedLabels::~ScopedLabels() {
  internal::SetCurrentLabels(std::move(outer_labels_));
  internal::Trace({.type = internal::Event::kLabelsEnd, .goroutine = internal::CurrentGoroutine()});
}

}  // namespace weft
