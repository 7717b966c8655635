// Labels: key-value pairs that say what a goroutine works for. Profiles, dumps and traces show
// them.

#ifndef WEFT_DEBUG_LABELS_H_
#define WEFT_DEBUG_LABELS_H_

#include <initializer_list>
#include <memory>
#include <string_view>

namespace weft {

struct Label {
  std::string_view key;
  std::string_view value;
};

// Adds labels to the calling goroutine or plain thread for a scope:
//
//   const weft::ScopedLabels labels({{"request", "search"}, {"tenant", tenant}});
//
// A goroutine starts with the labels that its parent had when it was started, and keeps them after
// the parent's scope has ended. A label replaces an outer one with the same key, and an empty value
// hides it. Keys and values may contain any bytes; the first 255 of each are copied. An empty key
// is a fatal error.
//
// Destroy scopes in reverse order of creation, on the goroutine or thread that created them.
class ScopedLabels {
 public:
  [[nodiscard]] ScopedLabels(std::initializer_list<Label> labels);
  [[nodiscard]] ScopedLabels(std::string_view key, std::string_view value)
      : ScopedLabels({Label{key, value}}) {}
  ScopedLabels(const ScopedLabels&) = delete;
  ScopedLabels& operator=(const ScopedLabels&) = delete;
  ~ScopedLabels();

 private:
  std::shared_ptr<const void> outer_labels_;
};

}  // namespace weft

#endif  // WEFT_DEBUG_LABELS_H_
