#include "weft/sync/context.h"

#include <utility>

#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/timer.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft {

using internal::CallKind;
using internal::ContextState;
using internal::PollRequests;
using internal::RefPtr;

bool Context::done() const {
  PollRequests(CallKind::kKeepsThread);
  return state_.get() != nullptr && state_->IsDone();
}

absl::Status Context::status() const { return done() ? state_->status() : absl::OkStatus(); }

absl::Status Context::cause() const { return done() ? state_->cause() : absl::OkStatus(); }

Time Context::deadline() const {
  return state_.get() == nullptr ? kNoDeadline : internal::ToTime(state_->deadline());
}

void Context::Wait() const {
  if (!done()) WaitForContextOrDeadline(state_.get(), internal::WaitReason::kChanReceive, kNever);
}

std::stop_token Context::stop_token() const {
  PollRequests(CallKind::kKeepsThread);
  return state_.get() == nullptr ? std::stop_token() : state_->stop_token();
}

const internal::ContextValue* Context::FindValue(const void* key) const {
  const internal::ContextValue* node = values_.get();
  while (node != nullptr && node->key != key) node = node->parent.get();
  return node;
}

struct CancelScope::StopCallback {
  struct CancelContext {
    void operator()() const { state->Cancel(absl::OkStatus()); }
    ContextState* state;
  };

  StopCallback(std::stop_token token, ContextState* state)
      : callback(std::move(token), CancelContext{state}) {}

  std::stop_callback<CancelContext> callback;
};

CancelScope::CancelScope(const Context& parent) : CancelScope(parent, kNoDeadline) {}

CancelScope::CancelScope(const Context& parent, AnyDuration timeout)
    : CancelScope(parent,
                  internal::ToTime(DeadlineAfter(internal::RuntimeNow(), timeout.nanos()))) {}

CancelScope::CancelScope(const Context& parent, Time deadline)
    : context_(
          RefPtr<ContextState>::Adopt(new ContextState(parent.state_, internal::ToNanos(deadline))),
          parent.values_) {}

CancelScope::CancelScope(const Context& parent, std::stop_token token) : CancelScope(parent) {
  stop_callback_ = std::make_unique<StopCallback>(std::move(token), context_.state_.get());
}

CancelScope::CancelScope(CancelScope&& other) noexcept = default;

CancelScope& CancelScope::operator=(CancelScope&& other) noexcept {
  CancelScope previous(std::move(other));
  std::swap(context_, previous.context_);
  std::swap(stop_callback_, previous.stop_callback_);
  return *this;
}

CancelScope::~CancelScope() {
  stop_callback_.reset();
  if (ContextState* state = context_.state_.get()) state->Close();
}

void CancelScope::Cancel(absl::Status cause) const {
  if (ContextState* state = context_.state_.get()) state->Cancel(std::move(cause));
}

absl::Status Sleep(const Context& context, AnyDuration duration) {
  if (context.done() || duration.nanos() <= 0) return context.status();
  const internal::WaitStatus status =
      WaitForContextOrDeadline(internal::GetContextState(context), internal::WaitReason::kSleep,
                               DeadlineAfter(internal::RuntimeNow(), duration.nanos()));
  return status == internal::WaitStatus::kContextDone ? context.status() : absl::OkStatus();
}

}  // namespace weft
