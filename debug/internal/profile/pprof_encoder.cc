#include "weft/debug/internal/profile/pprof_encoder.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/base/escaped_text.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profile/sample_table.h"

namespace weft::internal {
namespace {

// The field numbers of profile.proto.
struct ProfileField {
  enum {
    kSampleType = 1,
    kSample = 2,
    kMapping = 3,
    kLocation = 4,
    kFunction = 5,
    kStringTable = 6,
    kTimeNanos = 9,
    kDurationNanos = 10,
    kPeriodType = 11,
    kPeriod = 12,
  };
};
struct ValueTypeField {
  enum { kType = 1, kUnit };
};
struct SampleField {
  enum { kLocationId = 1, kValue, kLabel };
};
struct LabelField {
  enum { kKey = 1, kString };
};
struct MappingField {
  enum { kId = 1, kMemoryStart, kMemoryLimit, kFileOffset, kFilename, kHasFunctions = 7 };
};
struct LocationField {
  enum { kId = 1, kMappingId, kAddress, kLine };
};
struct LineField {
  enum { kFunctionId = 1 };
};
struct FunctionField {
  enum { kId = 1, kName };
};

}  // namespace

// The executable comes first, as pprof requires.
std::vector<PprofEncoder::Mapping> PprofEncoder::ListMappings() {
  const auto add_object = [](dl_phdr_info* object, std::size_t /*size*/, void* output) {
    const char* path = object->dlpi_name;
    if (*path == '\0') path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    for (const ElfW(Phdr) & header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
      const std::uintptr_t begin = object->dlpi_addr + header.p_vaddr;
      static_cast<std::vector<Mapping>*>(output)->push_back(
          {begin, begin + header.p_memsz, header.p_offset, path == nullptr ? "" : path});
    }
    return 0;
  };
  std::vector<Mapping> mappings;
  dl_iterate_phdr(add_object, &mappings);
  return mappings;
}

PprofEncoder::PprofEncoder(const ProfileFormat& format) : format_(format) {
  strings_.Intern("");  // The format reserves index 0 for it.
  WriteValueType(ProfileField::kSampleType, format.count_name, "count");
  if (format.duration_name != nullptr) {
    WriteValueType(ProfileField::kSampleType, format.duration_name, "nanoseconds");
  }
  if (format.sampling_period != 0) {
    WriteValueType(ProfileField::kPeriodType, format.duration_name, "nanoseconds");
  } else {
    WriteValueType(ProfileField::kPeriodType, format.count_name, "count");
  }
  writer_.WriteInteger(ProfileField::kPeriod, std::max<Nanos>(format.sampling_period, 1));
  writer_.WriteInteger(ProfileField::kTimeNanos, ReadClock(CLOCK_REALTIME) - format.duration);
  writer_.WriteInteger(ProfileField::kDurationNanos, format.duration);

  for (std::uint64_t id = 0; const Mapping& mapping : mappings_) {
    writer_.WriteMessage(ProfileField::kMapping, [&] {
      writer_.WriteInteger(MappingField::kId, ++id);
      writer_.WriteInteger(MappingField::kMemoryStart, mapping.begin);
      writer_.WriteInteger(MappingField::kMemoryLimit, mapping.end);
      writer_.WriteInteger(MappingField::kFileOffset, mapping.file_offset);
      writer_.WriteInteger(MappingField::kFilename, InternEscaped(mapping.path));
      writer_.WriteInteger(MappingField::kHasFunctions, 1);
    });
  }
}

void PprofEncoder::AddSamples(const SampleTable& table) {
  for (std::uint32_t index = 0; index < table.size(); ++index) {
    AddSample(table.GetKey(index), table.GetValue(index));
  }
}

std::string PprofEncoder::Finish() {
  for (std::uint32_t index = 0; index < strings_.size(); ++index) {
    writer_.WriteString(ProfileField::kStringTable, strings_[index]);
  }
  return std::string(buffer_.view());
}

void PprofEncoder::AddSample(const SampleKey& key, SampleValue value) {
  stack_ids_.clear();
  for (const std::uintptr_t return_address :
       format_.keeps_library_frames ? key.stack : symbolizer_.DropLibraryFrames(key.stack)) {
    if (!IsInvokeWrapper(symbolizer_.GetFunctionName(return_address))) {
      stack_ids_.push_back(GetLocationId(return_address));
    }
  }
  // pprof omits a sample that has no location from most reports.
  if (stack_ids_.empty()) {
    stack_ids_.push_back(GetPlaceholderLocationId(
        key.state == nullptr ? std::string(kUnknownFunction) : absl::StrCat("[", key.state, "]")));
  }
  writer_.WriteMessage(ProfileField::kSample, [&] {
    for (const std::uint64_t id : stack_ids_) writer_.WriteInteger(SampleField::kLocationId, id);
    writer_.WriteInteger(SampleField::kValue, value.count);
    if (format_.duration_name != nullptr) writer_.WriteInteger(SampleField::kValue, value.duration);
    for (const Label label : key.labels) WriteLabel(label.key, label.value);
    if (key.state != nullptr) WriteLabel("goroutine_state", key.state);
    if (key.wait_reason != nullptr) WriteLabel("wait_reason", key.wait_reason);
  });
}

void PprofEncoder::WriteValueType(int field, std::string_view name, std::string_view unit) {
  writer_.WriteMessage(field, [&] {
    writer_.WriteInteger(ValueTypeField::kType, strings_.Intern(name));
    writer_.WriteInteger(ValueTypeField::kUnit, strings_.Intern(unit));
  });
}

void PprofEncoder::WriteLabel(std::string_view key, std::string_view value) {
  writer_.WriteMessage(SampleField::kLabel, [&] {
    writer_.WriteInteger(LabelField::kKey, InternEscaped(key));
    writer_.WriteInteger(LabelField::kString, InternEscaped(value));
  });
}

std::uint64_t PprofEncoder::GetLocationId(std::uintptr_t return_address) {
  if (const std::uint64_t* id = location_ids_.Find(return_address)) return *id;
  const std::uintptr_t address = return_address - 1;  // Inside the call instruction.
  const auto mapping = std::ranges::find_if(mappings_, [&](const Mapping& candidate) {
    return address >= candidate.begin && address < candidate.end;
  });
  const bool is_mapped = mapping != mappings_.end();
  std::string name(symbolizer_.GetFunctionName(return_address));
  if (name == kUnknownFunction && is_mapped) {
    name = absl::StrCat("[", mapping->path.substr(mapping->path.rfind('/') + 1), "]");
  }
  return location_ids_[return_address] = WriteLocation(
             GetFunctionId(name), is_mapped ? mapping - mappings_.begin() + 1 : 0, address);
}

std::uint64_t PprofEncoder::GetPlaceholderLocationId(std::string_view name) {
  const std::uint64_t function_id = GetFunctionId(name);
  std::uint64_t& id = placeholder_ids_[function_id];
  if (id == 0) id = WriteLocation(function_id, /*mapping_id=*/0, /*address=*/0);
  return id;
}

// A function has no system name, so that pprof does not demangle its name again.
std::uint64_t PprofEncoder::GetFunctionId(std::string_view name) {
  const std::uint32_t id = InternEscaped(name);
  if (written_functions_.Find(id) != nullptr) return id;
  written_functions_[id] = true;
  writer_.WriteMessage(ProfileField::kFunction, [&] {
    writer_.WriteInteger(FunctionField::kId, id);
    writer_.WriteInteger(FunctionField::kName, id);
  });
  return id;
}

std::uint64_t PprofEncoder::WriteLocation(std::uint64_t function_id, std::uint64_t mapping_id,
                                          std::uintptr_t address) {
  writer_.WriteMessage(ProfileField::kLocation, [&] {
    writer_.WriteInteger(LocationField::kId, ++location_count_);
    writer_.WriteInteger(LocationField::kMappingId, mapping_id);
    writer_.WriteInteger(LocationField::kAddress, address);
    writer_.WriteMessage(LocationField::kLine,
                         [&] { writer_.WriteInteger(LineField::kFunctionId, function_id); });
  });
  return location_count_;
}

std::uint32_t PprofEncoder::InternEscaped(std::string_view text) {
  return strings_.Intern(EscapedText(text, EscapedText::kUnquoted).c_str());
}

}  // namespace weft::internal
