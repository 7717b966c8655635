#include "weft/net/http/internal/connection_input.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace weft::net::http::internal {
namespace {

// A buffer grows when reads fill it, and shrinks after the request.
constexpr std::size_t kMinInputBufferSize = 4 << 10;
constexpr std::size_t kMaxInputBufferSize = 64 << 10;

void GrowBuffer(std::vector<char>& buffer) {
  buffer.resize(std::clamp(4 * buffer.size(), kMinInputBufferSize, kMaxInputBufferSize));
}

void ShrinkBuffer(std::vector<char>& buffer) {
  if (buffer.size() > kMinInputBufferSize) buffer = std::vector<char>(kMinInputBufferSize);
}

}  // namespace

ConnectionInput::ConnectionInput(Stream& stream, const Context& parent)
    : stream_(stream), parent_(parent), buffer_(kMinInputBufferSize) {}

absl::Status ConnectionInput::Fill(const Context& context, Time deadline) {
  std::unique_lock lock(mutex_);
  const bool has_read_ahead = has_read_ahead_;
  // A read-ahead may have received data before it failed.
  if (!has_read_ahead && !failure_.ok()) return failure_;
  is_filling_ = true;
  lock.unlock();

  stream_.SetReadDeadline(deadline);
  absl::Status status;
  if (has_read_ahead) {
    status = JoinReadAhead(context);
    lock.lock();
    has_read_ahead_ = !status.ok();
    if (buffered_.empty()) status.Update(failure_);
    lock.unlock();
  }
  if (status.ok() && buffered_.empty()) {
    if (was_buffer_filled_) GrowBuffer(buffer_);
    const absl::StatusOr<std::size_t> size = ReadStream(context, buffer_);
    status = size.status();
    buffered_ = {buffer_.data(), size.value_or(0)};
    was_buffer_filled_ = buffered_.size() == buffer_.size();
  }
  lock.lock();
  is_filling_ = false;
  return status;
}

absl::StatusOr<std::size_t> ConnectionInput::ReadStream(const Context& context,
                                                        std::span<char> buffer) {
  absl::StatusOr<std::size_t> size = stream_.Read(context, buffer);
  if (size.ok()) {
    if (*size > 0) [[likely]] {
      return size;
    }
    size = absl::OutOfRangeError("the client closed the connection");
  } else if (absl::IsDeadlineExceeded(size.status()) ||
             (absl::IsCancelled(size.status()) && context.done())) {
    return size;
  }
  SetFailure(size.status());
  return size;
}

absl::Status ConnectionInput::JoinReadAhead(const Context& context) {
  if (has_data_or_waiter_.exchange(true, std::memory_order_relaxed)) {
    StopReadAhead();
  } else if (absl::Status status = read_ahead_group_.Wait(context); !status.ok()) {
    return status;
  }
  if (read_ahead_size_ > 0) {
    buffer_.swap(read_ahead_buffer_);
    buffered_ = {buffer_.data(), read_ahead_size_};
    ShrinkBuffer(read_ahead_buffer_);
  }
  return absl::OkStatus();
}

void ConnectionInput::StopReadAhead() {
  read_ahead_scope_.reset();
  read_ahead_group_.Wait();
}

void ConnectionInput::ResumeReadAhead() {
  const std::lock_guard lock(mutex_);
  if (request_scope_) StartReadAheadLocked();
}

void ConnectionInput::StartReadAheadLocked() {
  if (has_read_ahead_ || is_filling_ || !failure_.ok()) return;
  if (!read_ahead_scope_) read_ahead_scope_.emplace(Context::Background());
  read_ahead_size_ = 0;
  has_data_or_waiter_.store(false, std::memory_order_relaxed);
  stream_.SetReadDeadline(kNoDeadline);
  read_ahead_group_.Go([this, context = read_ahead_scope_->context()] { RunReadAhead(context); });
  has_read_ahead_ = true;
}

void ConnectionInput::RunReadAhead(const Context& context) {
  while (read_ahead_size_ < kMaxInputBufferSize) {
    if (read_ahead_size_ == read_ahead_buffer_.size()) GrowBuffer(read_ahead_buffer_);
    const absl::StatusOr<std::size_t> size =
        ReadStream(context, std::span(read_ahead_buffer_).subspan(read_ahead_size_));
    if (!size.ok()) return;
    const bool is_first_read = read_ahead_size_ == 0;
    read_ahead_size_ += *size;
    if (is_first_read && has_data_or_waiter_.exchange(true, std::memory_order_relaxed)) return;
  }
}

const Context& ConnectionInput::GetRequestContext() {
  if (has_request_context_.load(std::memory_order_acquire)) return request_context_;
  const std::lock_guard lock(mutex_);
  if (!request_scope_) {
    request_context_ = request_scope_.emplace(parent_).context();
    if (!failure_.ok()) request_scope_->Cancel(failure_);
    StartReadAheadLocked();
    has_request_context_.store(true, std::memory_order_release);
  }
  return request_context_;
}

void ConnectionInput::SetFailure(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  failure_.Update(error);
  if (request_scope_) request_scope_->Cancel(error);
}

bool ConnectionInput::HasFailed() {
  const std::lock_guard lock(mutex_);
  return !failure_.ok();
}

void ConnectionInput::EndRequest() {
  if (buffered_.empty()) {
    buffered_ = {};
    was_buffer_filled_ = false;
    ShrinkBuffer(buffer_);
  }
  if (!has_request_context_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  // Dropping this reference first makes the cancellation free unless the handler has kept a copy.
  request_context_ = Context::Background();
  request_scope_.reset();
  has_request_context_.store(false, std::memory_order_relaxed);
}

}  // namespace weft::net::http::internal
