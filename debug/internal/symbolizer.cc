#include "weft/debug/internal/symbolizer.h"

#include <unwind.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "weft/debug/internal/dump_printer.h"

namespace weft::internal {

std::string_view Symbolizer::GetFunctionName(std::uintptr_t return_address) {
  if (return_address == 0) return kUnknownFunction;
  if (const std::uint32_t* index = by_return_address_.Find(return_address)) return names_[*index];
  auto function_address = reinterpret_cast<std::uintptr_t>(
      _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(return_address)));
  if (function_address == 0) function_address = return_address;
  if (by_function_address_.Find(function_address) == nullptr) {
    scratch_.Truncate(0);
    PrintFunctionName([&](std::string_view chunk) { scratch_.AppendBytes(chunk); }, return_address);
    by_function_address_[function_address] = names_.Intern(scratch_.view());
  }
  const std::uint32_t index = by_function_address_[function_address];
  by_return_address_[return_address] = index;
  return names_[index];
}

std::span<const std::uintptr_t> Symbolizer::DropLibraryFrames(
    std::span<const std::uintptr_t> stack) {
  for (const std::string_view weft_prefix : {"weft::", "weft::internal::"}) {
    const auto first = std::ranges::find_if_not(stack, [&](std::uintptr_t return_address) {
      const std::string_view name = GetFunctionName(return_address);
      return name.starts_with(weft_prefix) || name.starts_with("weft_") ||
             name.starts_with("absl::") || name.starts_with("std::");
    });
    if (first != stack.end()) return {first, stack.end()};
  }
  return stack;
}

}  // namespace weft::internal
