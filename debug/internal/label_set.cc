#include "weft/debug/internal/label_set.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "weft/debug/labels.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/goroutine_local.h"

namespace weft::internal {

// A copy of a plain thread's inherited value, which a signal handler can read.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<const void*> thread_labels{};

namespace {

struct SharedLabels : std::enable_shared_from_this<SharedLabels> {
  explicit SharedLabels(std::string labels) : encoded(std::move(labels)) {}

  const std::string encoded;
};

// Null until labels are first set. Readers cannot create the key, because that takes a lock.
constinit std::atomic<const LocalKey*> labels_key{nullptr};

const SharedLabels* FindSharedLabels(const Goroutine* goroutine) {
  if (goroutine == nullptr) return static_cast<const SharedLabels*>(thread_labels.load());
  // Acquire pairs with SetCurrentLabels.
  const LocalKey* key = labels_key.load(std::memory_order_acquire);
  return key == nullptr ? nullptr
                        : static_cast<const SharedLabels*>(key->FindInheritedValue(*goroutine));
}

}  // namespace

std::string_view LabelSet::FindValue(std::string_view key) const {
  for (const Label label : *this) {
    if (label.key == key) return label.value;
  }
  return {};
}

LabelSet LabelSet::GetPrefix(std::size_t max_bytes) const {
  std::size_t size = 0;
  for (const Label label : *this) {
    if (size + GetEncodedSize(label) > max_bytes) break;
    size += GetEncodedSize(label);
  }
  return LabelSet(encoded_.substr(0, size));
}

void SetLabel(std::string& encoded, Label label) {
  label = {label.key.substr(0, LabelSet::kMaxTextSize),
           label.value.substr(0, LabelSet::kMaxTextSize)};
  std::size_t offset = 0;
  std::size_t replaced_size = 0;
  for (const Label existing : LabelSet(encoded)) {
    if (existing.key == label.key) replaced_size = LabelSet::GetEncodedSize(existing);
    if (existing.key >= label.key) break;
    offset += LabelSet::GetEncodedSize(existing);
  }
  encoded.erase(offset, replaced_size);
  if (label.value.empty()) return;
  for (const std::string_view text : {label.value, label.key}) {
    encoded.insert(offset, text).insert(offset, 1, static_cast<char>(text.size()));
  }
}

LabelSet GetLabels(const Goroutine* goroutine) {
  const SharedLabels* labels = FindSharedLabels(goroutine);
  return labels == nullptr ? LabelSet() : LabelSet(labels->encoded);
}

std::shared_ptr<const void> MakeSharedLabels(std::string encoded) {
  return std::make_shared<SharedLabels>(std::move(encoded));
}

std::shared_ptr<const void> ShareCurrentLabels() {
  const SharedLabels* labels = FindSharedLabels(CurrentGoroutine());
  return labels == nullptr ? nullptr : labels->shared_from_this();
}

void SetCurrentLabels(std::shared_ptr<const void> labels) {
  static const LocalKey* const key = [] {
    static const absl::NoDestructor<LocalKey> storage;
    labels_key.store(storage.get(), std::memory_order_release);
    return storage.get();
  }();
  // This precedes the release of the previous labels.
  if (CurrentGoroutine() == nullptr) thread_labels.store(labels.get());
  key->SetInheritedValue(std::move(labels));
  if (CurrentGoroutine() != nullptr) return;
  // std::exit releases the labels without leaving their scope. This is destroyed before that.
  thread_local const absl::Cleanup clear_labels = [] { thread_labels.store(nullptr); };
}

}  // namespace weft::internal
