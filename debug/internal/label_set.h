// The representation of labels. A goroutine's labels are one of its inherited values, so they take
// no space in its record and add no work to a spawn.

#ifndef WEFT_DEBUG_INTERNAL_LABEL_SET_H_
#define WEFT_DEBUG_INTERNAL_LABEL_SET_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "weft/debug/labels.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {

// A view of labels that are sorted by key, and encoded as one string. Each key and each value is
// preceded by a byte that has its size. No method allocates.
class LabelSet {
 public:
  static constexpr std::size_t kMaxTextSize = 255;

  class iterator {
   public:
    explicit iterator(std::string_view remaining) : remaining_(remaining) {}

    Label operator*() const {
      const std::string_view key = ReadText(remaining_);
      return {key, ReadText(remaining_.substr(1 + key.size()))};
    }
    iterator& operator++() {
      remaining_.remove_prefix(GetEncodedSize(**this));
      return *this;
    }
    bool operator==(const iterator& other) const {
      return remaining_.size() == other.remaining_.size();
    }

   private:
    static std::string_view ReadText(std::string_view bytes) {
      return bytes.substr(1, static_cast<unsigned char>(bytes[0]));
    }

    std::string_view remaining_;
  };

  static std::size_t GetEncodedSize(Label label) {
    return 2 + label.key.size() + label.value.size();
  }

  LabelSet() = default;
  explicit LabelSet(std::string_view encoded) : encoded_(encoded) {}

  std::string_view encoded() const { return encoded_; }
  bool empty() const { return encoded_.empty(); }
  iterator begin() const { return iterator(encoded_); }
  iterator end() const { return iterator({}); }

  // Returns an empty string if `key` has no value.
  std::string_view FindValue(std::string_view key) const;

  // Returns as many of the first labels as have an encoding of at most `max_bytes`.
  LabelSet GetPrefix(std::size_t max_bytes) const;

 private:
  std::string_view encoded_;
};

// Adds or replaces `label` in the LabelSet `encoded`, or removes it if its value is empty.
void SetLabel(std::string& encoded, Label label);

// Returns the labels of `goroutine`, which is the caller or cannot run meanwhile. If that is null,
// returns those of the calling plain thread. It is async-signal-safe.
LabelSet GetLabels(const Goroutine* goroutine);

// Call these outside the runtime. A null pointer stands for no labels.
std::shared_ptr<const void> MakeSharedLabels(std::string encoded);
std::shared_ptr<const void> ShareCurrentLabels();
void SetCurrentLabels(std::shared_ptr<const void> labels);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_LABEL_SET_H_
