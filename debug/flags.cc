#include "weft/debug/flags.h"

#include <cstddef>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "gflags/gflags.h"
#include "weft/base/escaped_text.h"
#include "weft/base/fatal.h"

DEFINE_int32(weft_procs, weft::Options{}.procs,
             "the number of processors; 0 selects WEFT_MAXPROCS or the number of CPUs");
DEFINE_uint32(weft_stack_limit_kib, weft::Options{}.stack_limit >> 10,
              "the maximum size of a goroutine's stack, in KiB");
DEFINE_int32(weft_max_threads, weft::Options{}.max_threads,
             "the maximum number of threads that run goroutines");
DEFINE_string(weft_time_slice, absl::FormatDuration(absl::FromChrono(weft::Options{}.time_slice)),
              "how long a goroutine runs while others wait, such as 500us or 10ms");

namespace weft {
namespace {

bool IsFlagSet(const char* flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

Duration ParseTimeSlice(const std::string& text) {
  absl::Duration time_slice;
  if (!absl::ParseDuration(absl::AsciiStrToLower(absl::StrReplaceAll(text, {{" ", ""}})),
                           &time_slice)) {
    internal::Fatal("--weft_time_slice is %s; it must be a duration with a unit, such as 10ms",
                    internal::EscapedText(text, internal::EscapedText::kQuoted).c_str());
  }
  return AnyDuration(time_slice);
}

}  // namespace

Options OptionsFromFlags(Options options) {
  if (IsFlagSet("weft_procs")) options.procs = FLAGS_weft_procs;
  if (IsFlagSet("weft_stack_limit_kib")) {
    options.stack_limit = std::size_t{FLAGS_weft_stack_limit_kib} << 10;
  }
  if (IsFlagSet("weft_max_threads")) options.max_threads = FLAGS_weft_max_threads;
  if (IsFlagSet("weft_time_slice")) options.time_slice = ParseTimeSlice(FLAGS_weft_time_slice);
  return options;
}

}  // namespace weft
