#include "weft/sync/case_list.h"

#include "weft/base/fatal.h"

namespace weft::internal {

std::size_t CaseListBase::Insert(std::unique_ptr<Entry> entry, const CaseRecord& record) {
  if (record.kind == CaseRecord::Kind::kOtherwise && std::exchange(has_otherwise_, true)) {
    Fatal("a CaseList has at most one Otherwise");
  }
  if (free_ids_.empty()) {
    scratch_.resize(2 * (records_.size() + 1));
    records_.push_back(record);
    entries_.push_back(std::move(entry));
    return entries_.size() - 1;
  }
  const std::size_t id = free_ids_.back();
  free_ids_.pop_back();
  records_[id] = record;
  entries_[id] = std::move(entry);
  return id;
}

void CaseListBase::Remove(std::size_t id) {
  if (id >= entries_.size() || entries_[id] == nullptr) {
    Fatal("CaseList::Remove(%zu): the list has no such case", id);
  }
  free_ids_.push_back(id);
  if (records_[id].kind == CaseRecord::Kind::kOtherwise) has_otherwise_ = false;
  records_[id].kind = CaseRecord::Kind::kNever;
  std::unique_ptr<Entry> entry = std::move(entries_[id]);
  if (entry.get() == running_entry_) removed_entry_ = std::move(entry);
}

CaseListBase::ScopedChosenCase::ScopedChosenCase(CaseListBase& list) : list_(list) {
  if (list.running_entry_ != nullptr) Fatal("Select on a CaseList from one of its own handlers");
  const std::uint32_t id =
      SelectOperation(list.records_.data(), static_cast<std::uint32_t>(list.records_.size()),
                      list.scratch_.data())
          .Run(list.has_otherwise_ ? CallKind::kKeepsThread : CallKind::kMayWait);
  record_ = list.records_[id];
  entry_ = list.running_entry_ = list.entries_[id].get();
  if (record_.kind == CaseRecord::Kind::kSend || record_.kind == CaseRecord::Kind::kFutureReady) {
    list.Remove(id);
  }
}

CaseListBase::ScopedChosenCase::~ScopedChosenCase() {
  list_.running_entry_ = nullptr;
  list_.removed_entry_.reset();
}

}  // namespace weft::internal
