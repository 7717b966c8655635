#include "weft/debug/internal/profile/cpu_accounting.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/base/page_vector.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profile/cpu_sampler.h"
#include "weft/debug/internal/session.h"
#include "weft/debug/internal/string_table.h"
#include "weft/debug/labels.h"

namespace weft::internal {
namespace {

// Keeps a label with unbounded values, such as a request id, from exhausting memory.
constexpr std::uint32_t kMaxAccountCount = 1000;
constexpr std::string_view kOverflowValue = "(other)";

class CpuAccounts final : public CpuSampleListener {
 public:
  explicit CpuAccounts(std::span<const std::string_view> keys) {
    for (std::string_view key : keys) {
      key = key.substr(0, LabelSet::kMaxTextSize);
      if (!std::ranges::contains(keys_, key)) keys_.emplace_back(key);
    }
  }

  bool needs_stacks() const override { return false; }

  void OnSample(const CpuSample& sample) override {
    for (const std::string& key : keys_) {
      Label label = {key, sample.labels.FindValue(key)};
      if (labels_.size() >= kMaxAccountCount && !labels_.Find(EncodeLabel(label))) {
        label.value = kOverflowValue;
      }
      const std::uint32_t index = labels_.Intern(EncodeLabel(label));
      if (index == cpu_times_.size()) cpu_times_.push_back(0);
      cpu_times_[index] += sample.period_count * kCpuSamplingPeriod;
    }
  }

  // `labels` becomes the encoding of a LabelSet, with one label for each element of `cpu_times`.
  void CopyTo(ByteBuffer& labels, PageVector<Nanos>& cpu_times) const {
    for (std::uint32_t index = 0; index < labels_.size(); ++index) {
      labels.AppendBytes(labels_[index]);
      cpu_times.push_back(cpu_times_[index]);
    }
  }

 private:
  std::string_view EncodeLabel(Label label) {
    scratch_.Truncate(0);
    for (const std::string_view text : {label.key, label.value}) {
      *scratch_.Extend(1) = static_cast<char>(text.size());
      scratch_.AppendBytes(text);
    }
    return scratch_.view();
  }

  std::vector<std::string> keys_;
  StringTable labels_;
  PageVector<Nanos> cpu_times_;  // For each of `labels_`.
  ByteBuffer scratch_;
};

constinit SessionState accounting_state;
constinit CpuAccounts* cpu_accounts = nullptr;  // Accessed in WithCpuListenersExcluded.

}  // namespace

absl::Status StartCpuAccountingSession(std::span<const std::string_view> keys) {
  if (keys.empty() || std::ranges::contains(keys, std::string_view())) {
    return absl::InvalidArgumentError("CPU accounting needs at least one key, and no empty key");
  }
  if (!accounting_state.TryBeginStart()) {
    return absl::FailedPreconditionError("CPU accounting has already been started");
  }
  auto accounts = std::make_unique<CpuAccounts>(keys);
  if (absl::Status status = AddCpuSampleListener(*accounts); !status.ok()) {
    accounting_state.SetStopped();
    return status;
  }
  WithCpuListenersExcluded([&] { cpu_accounts = accounts.release(); });
  accounting_state.SetRunning();
  return absl::OkStatus();
}

absl::Status StopCpuAccountingSession() {
  if (!accounting_state.TryBeginStop()) {
    return absl::FailedPreconditionError("CPU accounting has not been started");
  }
  std::unique_ptr<CpuAccounts> accounts;
  WithCpuListenersExcluded([&] { accounts.reset(std::exchange(cpu_accounts, nullptr)); });
  RemoveCpuSampleListener(*accounts);
  accounting_state.SetStopped();
  return absl::OkStatus();
}

void ForEachLabelCpuTime(absl::FunctionRef<void(Label, Nanos)> visit) {
  ByteBuffer labels;
  PageVector<Nanos> cpu_times;
  WithCpuListenersExcluded([&] {
    if (cpu_accounts != nullptr) cpu_accounts->CopyTo(labels, cpu_times);
  });
  for (std::size_t index = 0; const Label label : LabelSet(labels.view())) {
    visit(label, cpu_times[index++]);
  }
}

}  // namespace weft::internal
