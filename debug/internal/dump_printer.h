// Formats a goroutine dump. Only FormatSnapshot calls malloc.

#ifndef WEFT_DEBUG_INTERNAL_DUMP_PRINTER_H_
#define WEFT_DEBUG_INTERNAL_DUMP_PRINTER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/text_sink.h"

namespace weft::internal {

inline constexpr std::string_view kUnknownFunction = "(unknown)";

// Returns whether `function_name` is part of std::invoke. An unoptimized build has three such
// frames for each closure.
bool IsInvokeWrapper(std::string_view function_name);

// Prints the name of the function that contains `return_address`, or kUnknownFunction.
void PrintFunctionName(TextSink sink, std::uintptr_t return_address);
// Also prints an address for addr2line.
void PrintFrame(TextSink sink, std::uintptr_t return_address);
void PrintBacktrace(TextSink sink, const Backtrace& stack);

// Prints `{"key": "value", "key": "value"}`.
void PrintLabels(TextSink sink, LabelSet labels);

// Prints each cycle of Mutex waits and each group of goroutines as a paragraph that ends in an
// empty line. It reorders the entries of `snapshot`.
void PrintSnapshot(TextSink sink, const GoroutineSnapshot& snapshot);

// Returns what PrintSnapshot would print.
std::string FormatSnapshot(const GoroutineSnapshot& snapshot);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_DUMP_PRINTER_H_
