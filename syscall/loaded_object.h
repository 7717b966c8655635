// Reads and changes the dynamic symbols and relocations of the objects that the loader has mapped.
// The formats are those of the System V ABI, with GNU's hash table and symbol versions.
#ifndef WEFT_SYSCALL_LOADED_OBJECT_H_
#define WEFT_SYSCALL_LOADED_OBJECT_H_

#include <elf.h>
#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace weft::internal {

// The executable or a shared library. It is valid only during ForEachLoadedObject's callback.
class LoadedObject {
 public:
  // A word in which the loader stores the address of a symbol, such as an entry of the GOT.
  struct Reference {
    const char* name;
    bool is_import;  // Whether this object has no definition of `name`.
    std::uintptr_t* slot;
  };

  explicit LoadedObject(const dl_phdr_info& info);

  // Empty for the executable.
  const char* path() const { return path_; }

  bool Contains(const void* address) const;

  // Returns the default version of the function that this object exports as `name`, or null.
  void* FindFunction(std::string_view name) const;

  // Makes later lookups of `name` that would find `original` in this object find `replacement`.
  // Returns false, with errno set, if the kernel refuses the write.
  [[nodiscard]] bool RedirectFunction(std::string_view name, void* original,
                                      void* replacement) const;

  void ForEachReference(absl::FunctionRef<void(const Reference&)> visit) const;

  // Stores `value` in `word`, which may be in a read-only page of this object, while other threads
  // read it. Returns false, with errno set, if the kernel refuses the write.
  [[nodiscard]] bool StoreWord(std::uintptr_t& word, std::uintptr_t value) const;

 private:
  // Visits each version of the function `name` that this object defines.
  void ForEachDefinition(std::string_view name,
                         absl::FunctionRef<void(Elf64_Sym&, bool is_default)> visit) const;

  const Elf64_Phdr* FindLoadSegment(const void* address) const;
  int GetProtection(const void* address) const;

  const char* path_;
  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;

  // These are null or empty if the object lacks them, as a static executable does.
  Elf64_Sym* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const Elf64_Half* versions_ = nullptr;
  const std::uint32_t* hash_table_ = nullptr;
  std::span<const Elf64_Rela> data_relocations_;
  std::span<const Elf64_Rela> call_relocations_;
};

// Visits the objects in the order in which they were loaded, until `visit` returns false. For those
// that were loaded at startup, that is also the lookup order.
void ForEachLoadedObject(absl::FunctionRef<bool(const LoadedObject&)> visit);

}  // namespace weft::internal

#endif  // WEFT_SYSCALL_LOADED_OBJECT_H_
