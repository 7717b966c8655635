#ifndef WEFT_SCHEDULER_INTERNAL_TASK_LOCAL_VALUES_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_LOCAL_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace weft::internal {

// Each GoroutineLocal and InheritedLocal has a key, which is never reused. These functions take a
// std::mutex.
std::uint64_t CreateLocalKey();
void DeleteLocalKey(std::uint64_t key);
bool IsLocalKeyLive(std::uint64_t key);

// Most goroutines have fewer values than this, and so never look for those of deleted keys.
inline constexpr std::size_t kMinPurgeThreshold = 16;

// The GoroutineLocal values of one goroutine or plain thread.
class LocalValues {
 public:
  LocalValues() = default;
  LocalValues(const LocalValues&) = delete;
  LocalValues& operator=(const LocalValues&) = delete;
  ~LocalValues() { Clear(); }

  // Returns null if `key` has no value.
  void* Find(std::uint64_t key) const;
  void Add(std::uint64_t key, void* value, void (*destroy)(void*));

  // Destroys the values, newest first. A destructor may use, and thereby create, other values.
  void Clear();

 private:
  struct Destructor {
    std::uint64_t key;
    void (*destroy)(void*);
  };

  // Destroys the values whose keys have been deleted.
  void Purge();
  void Destroy(const Destructor& destructor);

  absl::flat_hash_map<std::uint64_t, void*> values_;
  std::vector<Destructor> destructors_;  // In order of creation.
  std::size_t purge_threshold_ = kMinPurgeThreshold;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_LOCAL_VALUES_H_
