#ifndef WEFT_DEBUG_INTERNAL_PROFILE_PPROF_ENCODER_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_PPROF_ENCODER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/clock.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/profile/sample_table.h"
#include "weft/debug/internal/proto_writer.h"
#include "weft/debug/internal/string_table.h"
#include "weft/debug/internal/symbolizer.h"

namespace weft::internal {

struct ProfileFormat {
  const char* count_name;
  const char* duration_name = nullptr;  // Null if the samples have no durations.
  Nanos sampling_period = 0;            // 0 if every event is recorded.
  Nanos duration = 0;                   // Of the recording, which has just ended.
  // If false, each stack begins at the program's call into weft.
  bool keeps_library_frames = false;
};

// Builds the message Profile of https://github.com/google/pprof/blob/main/proto/profile.proto.
class PprofEncoder {
 public:
  explicit PprofEncoder(const ProfileFormat& format);

  void AddSamples(const SampleTable& table);

  // Call it once.
  std::string Finish();

 private:
  // An executable segment. Its id is its index plus one.
  struct Mapping {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::uintptr_t file_offset;
    std::string path;
  };

  static std::vector<Mapping> ListMappings();

  void AddSample(const SampleKey& key, SampleValue value);
  void WriteValueType(int field, std::string_view name, std::string_view unit);
  void WriteLabel(std::string_view key, std::string_view value);

  // These return an id, and first write the messages that define it. So no message may be open.
  std::uint64_t GetLocationId(std::uintptr_t return_address);
  std::uint64_t GetPlaceholderLocationId(std::string_view name);
  std::uint64_t GetFunctionId(std::string_view name);
  std::uint64_t WriteLocation(std::uint64_t function_id, std::uint64_t mapping_id,
                              std::uintptr_t address);

  std::uint32_t InternEscaped(std::string_view text);

  const ProfileFormat format_;
  const std::vector<Mapping> mappings_ = ListMappings();
  ByteBuffer buffer_;
  ProtoWriter writer_{buffer_};
  Symbolizer symbolizer_;
  StringTable strings_;
  IdMap<bool> written_functions_;         // A function's id is the index of its name.
  IdMap<std::uint64_t> location_ids_;     // By return address.
  IdMap<std::uint64_t> placeholder_ids_;  // By function id.
  std::uint64_t location_count_ = 0;
  std::vector<std::uint64_t> stack_ids_;  // The locations of the current sample.
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_PPROF_ENCODER_H_
