#ifndef WEFT_SYNC_CASE_LIST_H_
#define WEFT_SYNC_CASE_LIST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/sync/internal/select_cases.h"
#include "weft/sync/internal/select_operation.h"
#include "weft/sync/select.h"

namespace weft {
namespace internal {

// The part of CaseList that does not depend on what its handlers return.
class CaseListBase {
 public:
  // Removes the case for which Add returned `id`, and makes `id` available for reuse. A handler may
  // call it, also for its own case. It is a fatal error if there is no such case.
  void Remove(std::size_t id);

  std::size_t size() const { return entries_.size() - free_ids_.size(); }
  bool empty() const { return size() == 0; }

 protected:
  struct Entry {
    virtual ~Entry() = default;
  };

  // Holds a chosen case while its handler runs.
  class ScopedChosenCase {
   public:
    explicit ScopedChosenCase(CaseListBase& list);
    ScopedChosenCase(const ScopedChosenCase&) = delete;
    ScopedChosenCase& operator=(const ScopedChosenCase&) = delete;
    ~ScopedChosenCase();

    Entry& entry() const { return *entry_; }
    const CaseRecord& record() const { return record_; }

   private:
    CaseListBase& list_;
    Entry* entry_;
    CaseRecord record_;
  };

  std::size_t Insert(std::unique_ptr<Entry> entry, const CaseRecord& record);

 private:
  // Both are indexed by id. A free id has a null entry and a record that is never ready.
  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<CaseRecord> records_;
  std::vector<std::uint32_t> scratch_;
  std::vector<std::size_t> free_ids_;
  bool has_otherwise_ = false;
  Entry* running_entry_ = nullptr;        // The entry whose handler is running.
  std::unique_ptr<Entry> removed_entry_;  // Owns `running_entry_` after its removal.
};

// A case in a list outlives the expression that created it, so it must own the value that it sends.
template <class C>
C MakeOwningCase(C select_case) {
  return select_case;
}

template <class T, class F>
SendCase<T, T, F> MakeOwningCase(SendCase<T, T&, F> select_case) {
  return {select_case.chan, std::move(select_case.value), std::move(select_case.handler)};
}

}  // namespace internal

// The cases of a Select, when they are known only at run time. Its handlers return R.
//
//   CaseList<> cases;
//   for (const Chan<int>& input : inputs) cases.Add(OnRecv(input, handler));
//   for (;;) Select(cases);
//
// It keeps its channels and contexts alive, and serves any number of Selects, one at a time.
template <class R = void>
class CaseList : public internal::CaseListBase {
 public:
  // Returns an id for Remove. Ids count up from 0 until one is reused. A handler may call it.
  // An OnSend's value moves into the list, and its case is removed when the value has been sent.
  // Likewise the list owns an OnReady's Future, and its case is removed when it is chosen.
  template <internal::SelectCase C>
  std::size_t Add(C select_case) {
    static_assert(C::kKind != internal::CaseRecord::Kind::kFutureReady || internal::OwnsFuture<C>,
                  "a CaseList owns its futures: pass std::move(future) to OnReady");
    auto owning_case = internal::MakeOwningCase(std::move(select_case));
    auto entry = std::make_unique<TypedEntry<decltype(owning_case)>>(std::move(owning_case));
    internal::CaseRecord record;
    entry->select_case.InitializeRecord(record);
    return Insert(std::move(entry), record);
  }

 private:
  template <class Result>
  friend Result Select(CaseList<Result>& cases);

  struct RunnableEntry : Entry {
    virtual R Run(const internal::CaseRecord& record) = 0;
  };

  template <class C>
  struct TypedEntry final : RunnableEntry {
    explicit TypedEntry(C initial_case)
        : select_case(std::move(initial_case)), retained(select_case.Retain()) {}
    R Run(const internal::CaseRecord& record) override { return select_case.Run(record); }

    C select_case;
    decltype(select_case.Retain()) retained;
  };

  R Run() {
    const ScopedChosenCase chosen(*this);
    return static_cast<RunnableEntry&>(chosen.entry()).Run(chosen.record());
  }
};

// Behaves like the other Select, in time proportional to the number of cases. It is a fatal error
// to call it from one of the list's own handlers.
template <class R>
R Select(CaseList<R>& cases) {
  return cases.Run();
}

}  // namespace weft

#endif  // WEFT_SYNC_CASE_LIST_H_
