#ifndef WEFT_DEBUG_HTTP_TIMELINE_PICTURE_H_
#define WEFT_DEBUG_HTTP_TIMELINE_PICTURE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/clock.h"
#include "weft/debug/internal/trace/trace_writer.h"

namespace weft::internal {

// Draws which goroutine had each processor, as an SVG element for an HTML page.
class TimelinePicture final : public TraceWriter {
 public:
  bool omits_repeated_slices() const override { return true; }
  void DeclareTrack(Track /*track*/, std::string_view /*name*/, bool /*is_counter*/) override {}
  void WriteSlice(const TraceSlice& slice) override;
  void WriteInstant(Track /*track*/, const char* /*category*/, std::string_view /*name*/,
                    Nanos /*time*/) override {}
  void WriteFlow(const char* /*name*/, Track /*start_track*/, Nanos /*start_time*/,
                 Track /*end_track*/, Nanos /*end_time*/) override {}
  void WriteCounter(Track /*track*/, std::string_view /*name*/, Nanos /*time*/,
                    std::int64_t /*value*/) override {}
  void Finish() override;

  // Valid after Finish.
  const std::string& svg() const { return svg_; }

 private:
  struct Bar {
    Nanos start_time;
    Nanos end_time;
    std::uint64_t goroutine_id;
    std::string name;
    std::string tooltip;  // Markup.
  };

  double GetX(Nanos time) const;
  void DrawBar(const Bar& bar, int y);

  std::map<int, std::vector<Bar>> rows_;  // By processor id.
  Nanos end_time_ = 1;
  std::string svg_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_HTTP_TIMELINE_PICTURE_H_
