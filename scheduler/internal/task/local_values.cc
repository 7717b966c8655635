#include "weft/scheduler/internal/task/local_values.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"

namespace weft::internal {
namespace {

struct KeyRegistry {
  std::mutex mutex;
  std::uint64_t last_key = 0;
  absl::flat_hash_set<std::uint64_t> live_keys;
};

KeyRegistry& GetKeyRegistry() {
  static absl::NoDestructor<KeyRegistry> registry;
  return *registry;
}

}  // namespace

std::uint64_t CreateLocalKey() {
  KeyRegistry& registry = GetKeyRegistry();
  const std::lock_guard lock(registry.mutex);
  return *registry.live_keys.insert(++registry.last_key).first;
}

void DeleteLocalKey(std::uint64_t key) {
  KeyRegistry& registry = GetKeyRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.live_keys.erase(key);
}

bool IsLocalKeyLive(std::uint64_t key) {
  KeyRegistry& registry = GetKeyRegistry();
  const std::lock_guard lock(registry.mutex);
  return registry.live_keys.contains(key);
}

void* LocalValues::Find(std::uint64_t key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : found->second;
}

void LocalValues::Add(std::uint64_t key, void* value, void (*destroy)(void*)) {
  values_.emplace(key, value);
  destructors_.push_back({key, destroy});
  if (destructors_.size() >= purge_threshold_) Purge();
}

void LocalValues::Clear() {
  while (!destructors_.empty()) {
    const Destructor newest = destructors_.back();
    destructors_.pop_back();
    Destroy(newest);
  }
}

void LocalValues::Purge() {
  const auto is_live = [](const Destructor& destructor) { return IsLocalKeyLive(destructor.key); };
  std::vector<Destructor> orphans(std::from_range,
                                  std::ranges::stable_partition(destructors_, is_live));
  destructors_.resize(destructors_.size() - orphans.size());
  purge_threshold_ = std::max(kMinPurgeThreshold, 2 * destructors_.size());
  for (; !orphans.empty(); orphans.pop_back()) Destroy(orphans.back());
}

void LocalValues::Destroy(const Destructor& destructor) {
  destructor.destroy(Find(destructor.key));
  values_.erase(destructor.key);
}

}  // namespace weft::internal
