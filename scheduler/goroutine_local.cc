#include "weft/scheduler/goroutine_local.h"

#include <memory>
#include <utility>

#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/inherited_values.h"
#include "weft/scheduler/internal/task/local_values.h"

namespace weft::internal {
namespace {

LocalValues& GetCurrentLocalValues() {
  if (Goroutine* goroutine = CurrentGoroutine()) return GetOrCreateColdData(*goroutine).locals;
  thread_local LocalValues thread_values;
  return thread_values;
}

}  // namespace

LocalKey::LocalKey() : key_(CreateLocalKey()) {}

LocalKey::~LocalKey() { DeleteLocalKey(key_); }

void* LocalKey::FindValue() const { return GetCurrentLocalValues().Find(key_); }

void LocalKey::AddValue(void* value, void (*destroy)(void*)) const {
  GetCurrentLocalValues().Add(key_, value, destroy);
}

const void* LocalKey::FindInheritedValue() const {
  const Goroutine* self = CurrentGoroutine();
  const InheritedValues* values = self == nullptr ? FindThreadInheritedValues() : self->inherited;
  return values == nullptr ? nullptr : values->Find(key_);
}

const void* LocalKey::FindInheritedValue(const Goroutine& goroutine) const {
  return goroutine.inherited == nullptr ? nullptr : goroutine.inherited->Find(key_);
}

void LocalKey::SetInheritedValue(std::shared_ptr<const void> value) const {
  if (Goroutine* self = CurrentGoroutine()) {
    return SetInheritedValues(*self,
                              InheritedValues::With(self->inherited, key_, std::move(value)));
  }
  const InheritedValues*& values = GetThreadInheritedValues();
  const InheritedValues* previous =
      std::exchange(values, InheritedValues::With(values, key_, std::move(value)));
  if (previous != nullptr) previous->RemoveReference();
}

}  // namespace weft::internal
