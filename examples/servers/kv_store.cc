#include "weft/examples/servers/kv_store.h"

#include <functional>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/examples/servers/resp.h"

namespace examples {

// With the maps' own hash function, all keys of a shard would have the same low hash bits.
KeyValueTable::Shard& KeyValueTable::GetShard(std::string_view key) {
  return shards_[std::hash<std::string_view>()(key) % shards_.size()];
}

std::optional<std::string> KeyValueTable::Get(std::string_view key) {
  Shard& shard = GetShard(key);
  const std::lock_guard lock(shard.mutex);
  const auto entry = shard.values.find(key);
  if (entry == shard.values.end()) return std::nullopt;
  return entry->second;
}

void KeyValueTable::Set(std::string key, std::string value) {
  Shard& shard = GetShard(key);
  const std::lock_guard lock(shard.mutex);
  shard.values.insert_or_assign(std::move(key), std::move(value));
}

bool KeyValueTable::Delete(std::string_view key) {
  Shard& shard = GetShard(key);
  const std::lock_guard lock(shard.mutex);
  return shard.values.erase(key) != 0;
}

absl::StatusOr<std::int64_t> KeyValueTable::Increment(std::string_view key) {
  Shard& shard = GetShard(key);
  const std::lock_guard lock(shard.mutex);
  std::string& text = shard.values.try_emplace(key, "0").first->second;
  const std::optional<std::int64_t> value = resp::ParseInteger(text);
  if (!value) return absl::InvalidArgumentError("value is not an integer or out of range");
  if (*value == INT64_MAX) return absl::OutOfRangeError("increment or decrement would overflow");
  text = absl::StrCat(*value + 1);
  return *value + 1;
}

void SubscriberQueue::Push(std::string_view bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (pending_.size() > kMaxPendingBytes) return scope_.Cancel();
    pending_.append(bytes);
  }
  static_cast<void>(
      has_data_.TrySend(true));  // If the channel is full, PopAll is already due to wake.
}

std::string SubscriberQueue::PopAll() {
  while (has_data_.Recv(context()).ok()) {
    const std::lock_guard lock(mutex_);
    if (!pending_.empty()) return std::exchange(pending_, {});
  }
  return {};
}

void PubSubBroker::Subscribe(const std::string& channel, SubscriberQueue& queue,
                             std::string_view confirmation) {
  const std::lock_guard lock(mutex_);
  queue.Push(confirmation);
  channels_[channel].insert(&queue);
}

void PubSubBroker::Unsubscribe(const std::string& channel, SubscriberQueue& queue) {
  const std::lock_guard lock(mutex_);
  auto& subscribers = channels_[channel];
  subscribers.erase(&queue);
  if (subscribers.empty()) channels_.erase(channel);
}

std::size_t PubSubBroker::Publish(const std::string& channel, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  const auto entry = channels_.find(channel);
  if (entry == channels_.end()) return 0;
  for (SubscriberQueue* queue : entry->second) queue->Push(bytes);
  return entry->second.size();
}

}  // namespace examples
