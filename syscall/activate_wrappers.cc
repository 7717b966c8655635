// Makes the wrappers receive the process's calls when weft is loaded, and checks that they do.
//
// The loader binds a name to its first definition in lookup order. That is libc's if dlopen loaded
// weft, if libc was linked first, or if a version script hides the wrappers. Two changes then give
// the same result as preloading them. The first definition's dynamic symbol is redirected to the
// wrapper, for lazy binding and for the objects that are loaded later. The references that are
// already bound are overwritten.
//
// The wrapper forwards to the definition that it replaced, so several copies of weft form a chain
// from the newest to libc. A copy's own calls enter the chain at its own wrapper, so the wrappers'
// locks are always acquired from newer to older.
//
// dlopen holds the loader's lock while it runs constructors, so no object is being relocated and no
// other copy is being activated. Lazy binding takes no lock: a thread that is making its object's
// first call to a wrapped function at that moment can leave that reference bound to libc.
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/library_kind.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/syscall/loaded_object.h"
#include "weft/syscall/wrapper.h"

namespace weft::internal {

extern "C" {
// If this resolves to another object, then so do weft's other symbols, and this copy is unused.
// It is weak so that the compiler does not assume where it is.
[[gnu::weak]] constinit char weft_copy_marker = 0;
}

namespace {

bool ContainsThisCopy(const LoadedObject& object) { return object.Contains(&first_wrapper_record); }

bool IsThisCopyUsed() {
  bool is_used = false;
  ForEachLoadedObject([&](const LoadedObject& object) {
    is_used = ContainsThisCopy(object) && object.Contains(&weft_copy_marker);
    return !is_used;
  });
  return is_used;
}

// Returns the first definition of `name`, or null if this copy's wrapper precedes libc's function.
// A definition that precedes the wrapper is expected to forward to the next one.
void* FindDefinitionToReplace(const char* name) {
  void* first_definition = nullptr;
  ForEachLoadedObject([&](const LoadedObject& object) {
    const LibraryKind kind = ClassifyLibrary(object.path());
    // The vDSO defines getrandom, but lookups do not search it.
    void* const definition = kind == LibraryKind::kSystem ? nullptr : object.FindFunction(name);
    if (definition != nullptr && ContainsThisCopy(object)) {
      first_definition = nullptr;
      return false;
    }
    if (first_definition == nullptr) first_definition = definition;
    return kind != LibraryKind::kLibc;
  });
  return first_definition;
}

void CheckWritten(bool succeeded, const LoadedObject& object, const char* name) {
  if (succeeded) return;
  Fatal(
      "the libc wrappers are not active: cannot rebind %s in %s (mprotect: %s); link weft into the "
      "executable, or name its library in LD_PRELOAD",
      name, *object.path() == '\0' ? "the executable" : object.path(), strerrordesc_np(errno));
}

bool RedirectDefinitions(const LoadedObject& object) {
  for (WrapperRecord* record = first_wrapper_record; record != nullptr;
       record = record->next_record) {
    if (record->replaced_definition == nullptr) continue;
    CheckWritten(
        object.RedirectFunction(record->name, record->replaced_definition, record->address), object,
        record->name);
  }
  return true;
}

bool RebindReferences(const LoadedObject& object) {
  const bool is_own_object = ContainsThisCopy(object);
  object.ForEachReference([&](const LoadedObject::Reference& reference) {
    // An object that defines the name may be an older copy of weft.
    if (!is_own_object && !reference.is_import) return;
    const WrapperRecord* record = first_wrapper_record;
    while (record != nullptr && std::strcmp(record->name, reference.name) != 0) {
      record = record->next_record;
    }
    if (record == nullptr || record->replaced_definition == nullptr) return;
    // This copy's unbound references are bound now, before a newer copy becomes the first.
    if (is_own_object || std::atomic_ref(*reference.slot).load() ==
                             reinterpret_cast<std::uintptr_t>(record->replaced_definition)) {
      CheckWritten(
          object.StoreWord(*reference.slot, reinterpret_cast<std::uintptr_t>(record->address)),
          object, record->name);
    }
  });
  return true;
}

void CheckLocksAreCounted() {
  // The pointers are volatile, so that the calls are bound as a program's are.
  auto* volatile const lock = &pthread_mutex_lock;
  auto* volatile const unlock = &pthread_mutex_unlock;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const std::uint32_t initial_count = CurrentThread().lock_count;
  lock(&mutex);
  const bool is_counted = CurrentThread().lock_count > initial_count;
  unlock(&mutex);
  if (is_counted && CurrentThread().lock_count == initial_count) return;
  Fatal(
      "the libc wrappers are not active: calls to pthread_mutex_lock or pthread_mutex_unlock reach "
      "another definition, which does not forward them to weft's; remove it from the link or from "
      "LD_PRELOAD");
}

// The wrappers register themselves at priority 101.
[[gnu::constructor(102)]] void ActivateWrappers() {
  const ErrnoSaver errno_saver;
  if (!IsThisCopyUsed()) return;
  bool must_rebind = false;
  for (WrapperRecord* record = first_wrapper_record; record != nullptr;
       record = record->next_record) {
    record->replaced_definition = FindDefinitionToReplace(record->name);
    if (record->replaced_definition == nullptr) continue;
    record->next_definition.store(record->replaced_definition);
    must_rebind = true;
  }
  if (must_rebind) {
#ifdef WEFT_STATIC_WRAPPERS
    EnableSlowSwitch(kForeignCallbacks);  // No wrapper of dlopen will do it.
#endif
    ForEachLoadedObject(&RedirectDefinitions);
    ForEachLoadedObject(&RebindReferences);
  }
  CheckLocksAreCounted();
}

}  // namespace
}  // namespace weft::internal
