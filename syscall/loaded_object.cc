#include "weft/syscall/loaded_object.h"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "weft/base/arena.h"

namespace weft::internal {
namespace {

// The relocations that store a symbol's address in a word.
#ifdef __x86_64__
constexpr auto kAddressRelocations =
    std::to_array<std::uint32_t>({R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64});
#else
constexpr auto kAddressRelocations =
    std::to_array<std::uint32_t>({R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64});
#endif

// Set in the version index of a symbol that is not its name's default version.
constexpr Elf64_Half kHiddenVersionBit = 0x8000;

// A Bloom filter, the buckets and one hash for each hashed symbol follow this header.
struct GnuHashHeader {
  std::uint32_t bucket_count;
  std::uint32_t first_hashed_index;
  std::uint32_t filter_word_count;
  std::uint32_t filter_shift;
};

std::uint32_t ComputeGnuHash(std::string_view name) {
  std::uint32_t hash = 5381;
  for (const unsigned char byte : name) hash = (hash * 33) + byte;
  return hash;
}

std::uintptr_t RoundDownToPage(std::uintptr_t address) { return address & ~(GetPageSize() - 1); }

}  // namespace

LoadedObject::LoadedObject(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  const auto dynamic = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == segments_.end()) return;

  const auto find_value = [&](Elf64_Sxword tag) -> std::uintptr_t {
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + dynamic->p_vaddr);
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  };
  const auto find_table = [&](Elf64_Sxword tag) {
    const std::uintptr_t address = find_value(tag);
    // The loader does not relocate a read-only dynamic section.
    return reinterpret_cast<void*>(address != 0 && address < base_ ? base_ + address : address);
  };
  const auto find_relocations = [&](Elf64_Sxword tag, Elf64_Sxword size_tag) {
    return std::span(static_cast<const Elf64_Rela*>(find_table(tag)),
                     find_value(size_tag) / sizeof(Elf64_Rela));
  };
  symbols_ = static_cast<Elf64_Sym*>(find_table(DT_SYMTAB));
  strings_ = static_cast<const char*>(find_table(DT_STRTAB));
  versions_ = static_cast<const Elf64_Half*>(find_table(DT_VERSYM));
  hash_table_ = static_cast<const std::uint32_t*>(find_table(DT_GNU_HASH));
  data_relocations_ = find_relocations(DT_RELA, DT_RELASZ);
  call_relocations_ = find_relocations(DT_JMPREL, DT_PLTRELSZ);
}

bool LoadedObject::Contains(const void* address) const {
  return FindLoadSegment(address) != nullptr;
}

void* LoadedObject::FindFunction(std::string_view name) const {
  void* function = nullptr;
  ForEachDefinition(name, [&](const Elf64_Sym& symbol, bool is_default) {
    if (is_default) function = reinterpret_cast<void*>(base_ + symbol.st_value);
  });
  return function;
}

bool LoadedObject::RedirectFunction(std::string_view name, void* original,
                                    void* replacement) const {
  bool succeeded = true;
  ForEachDefinition(name, [&](Elf64_Sym& symbol, bool /*is_default*/) {
    if (base_ + symbol.st_value != reinterpret_cast<std::uintptr_t>(original)) return;
    // The loader's addition wraps around, so the value can refer to any object.
    succeeded = succeeded &&
                StoreWord(symbol.st_value, reinterpret_cast<std::uintptr_t>(replacement) - base_);
  });
  return succeeded;
}

void LoadedObject::ForEachReference(absl::FunctionRef<void(const Reference&)> visit) const {
  for (const std::span<const Elf64_Rela> relocations : {data_relocations_, call_relocations_}) {
    for (const Elf64_Rela& relocation : relocations) {
      const std::size_t symbol_index = ELF64_R_SYM(relocation.r_info);
      if (symbol_index == STN_UNDEF || relocation.r_addend != 0 ||
          relocation.r_offset % alignof(std::uintptr_t) != 0 ||
          !std::ranges::contains(kAddressRelocations, ELF64_R_TYPE(relocation.r_info))) {
        continue;
      }
      const Elf64_Sym& symbol = symbols_[symbol_index];
      visit({.name = strings_ + symbol.st_name,
             .is_import = symbol.st_shndx == SHN_UNDEF,
             .slot = reinterpret_cast<std::uintptr_t*>(base_ + relocation.r_offset)});
    }
  }
}

bool LoadedObject::StoreWord(std::uintptr_t& word, std::uintptr_t value) const {
  const int protection = GetProtection(&word);
  const bool is_read_only = (protection & PROT_WRITE) == 0;
  void* const page =
      reinterpret_cast<void*>(RoundDownToPage(reinterpret_cast<std::uintptr_t>(&word)));
  if (is_read_only && mprotect(page, GetPageSize(), protection | PROT_WRITE) != 0) return false;
  std::atomic_ref(word).store(value);
  return !is_read_only || mprotect(page, GetPageSize(), protection) == 0;
}

void LoadedObject::ForEachDefinition(
    std::string_view name, absl::FunctionRef<void(Elf64_Sym&, bool is_default)> visit) const {
  if (hash_table_ == nullptr) return;
  const auto* const header = reinterpret_cast<const GnuHashHeader*>(hash_table_);
  if (header->bucket_count == 0) return;
  const auto* const buckets = reinterpret_cast<const std::uint32_t*>(
      reinterpret_cast<const std::uint64_t*>(header + 1) + header->filter_word_count);
  const std::uint32_t* const hashes = buckets + header->bucket_count;

  // A bucket's symbols are consecutive, and the lowest bit of the last one's hash is set.
  for (std::uint32_t index = buckets[ComputeGnuHash(name) % header->bucket_count];
       index != STN_UNDEF; ++index) {
    Elf64_Sym& symbol = symbols_[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        name == strings_ + symbol.st_name) {
      visit(symbol, versions_ == nullptr || (versions_[index] & kHiddenVersionBit) == 0);
    }
    if ((hashes[index - header->first_hashed_index] & 1) != 0) return;
  }
}

const Elf64_Phdr* LoadedObject::FindLoadSegment(const void* address) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

int LoadedObject::GetProtection(const void* address) const {
  const auto value = reinterpret_cast<std::uintptr_t>(address);
  for (const Elf64_Phdr& segment : segments_) {
    // The loader rounds both ends of the range that it protects down.
    const std::uintptr_t begin = base_ + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO && value >= RoundDownToPage(begin) &&
        value < RoundDownToPage(begin + segment.p_memsz)) {
      return PROT_READ;
    }
  }
  const Elf64_Word flags = FindLoadSegment(address)->p_flags;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

void ForEachLoadedObject(absl::FunctionRef<bool(const LoadedObject&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* erased_visit) {
        return (*static_cast<decltype(visit)*>(erased_visit))(LoadedObject(*info)) ? 0 : 1;
      },
      &visit);
}

}  // namespace weft::internal
