// The state that the clients of the key-value server share. Every class is thread-safe.

#ifndef WEFT_EXAMPLES_SERVERS_KV_STORE_H_
#define WEFT_EXAMPLES_SERVERS_KV_STORE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "weft/weft.h"

namespace examples {

class KeyValueTable {
 public:
  std::optional<std::string> Get(std::string_view key);
  void Set(std::string key, std::string value);
  bool Delete(std::string_view key);
  // A missing key counts as 0. It fails if the value is not an integer or would overflow.
  absl::StatusOr<std::int64_t> Increment(std::string_view key);

 private:
  struct Shard {
    weft::Mutex mutex;
    absl::flat_hash_map<std::string, std::string> values ABSL_GUARDED_BY(mutex);
  };

  Shard& GetShard(std::string_view key);

  std::array<Shard, 64> shards_;
};

// The output that has yet to be written to a subscribed client.
class SubscriberQueue {
 public:
  explicit SubscriberQueue(const weft::Context& parent) : scope_(parent) {}

  // Never waits for the client. If over kMaxPendingBytes are pending, it cancels context() instead.
  void Push(std::string_view bytes);
  // Waits for data and returns all of it. Returns an empty string after Close, or once context()
  // has ended.
  std::string PopAll();
  void Close() { has_data_.Close(); }

  weft::Context context() const { return scope_.context(); }

 private:
  // This is Redis's default limit for a subscriber's output buffer.
  static constexpr std::size_t kMaxPendingBytes = 32 << 20;

  const weft::CancelScope scope_;
  const weft::Chan<bool> has_data_{1};
  weft::Mutex mutex_;
  std::string pending_ ABSL_GUARDED_BY(mutex_);
};

class PubSubBroker {
 public:
  // Pushes `confirmation` to `queue` ahead of the channel's first message.
  void Subscribe(const std::string& channel, SubscriberQueue& queue, std::string_view confirmation);
  void Unsubscribe(const std::string& channel, SubscriberQueue& queue);
  // Returns the number of subscribers.
  std::size_t Publish(const std::string& channel, std::string_view bytes);

 private:
  weft::Mutex mutex_;
  absl::flat_hash_map<std::string, absl::flat_hash_set<SubscriberQueue*>> channels_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace examples

#endif  // WEFT_EXAMPLES_SERVERS_KV_STORE_H_
