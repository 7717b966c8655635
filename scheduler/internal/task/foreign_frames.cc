#include "weft/scheduler/internal/task/foreign_frames.h"

#include <dlfcn.h>
#include <link.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/base/attributes.h"
#include "weft/base/fatal.h"
#include "weft/base/library_kind.h"
#include "weft/base/slow_switch.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

struct FrameRecord {
  const FrameRecord* caller;
  void* return_address;
};

// The address range of the object that contains weft. Constant after ScanLoadedObjects.
constinit std::uintptr_t own_object_begin = 0;
constinit std::uintptr_t own_object_size = 0;

// Returns whether the dynamic string table of `object` names a symbol of weft's.
bool RefersToWeft(const link_map& object) {
  std::uintptr_t strings = 0;
  std::size_t size = 0;
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  // The loader does not relocate a read-only dynamic section.
  if (strings < object.l_addr) strings += object.l_addr;
  const std::string_view table(reinterpret_cast<const char*>(strings), size);
  return table.contains("_ZN4weft") || table.contains("weft_thread_state");
}

bool IsForeignObject(const link_map& object) {
  return ClassifyLibrary(object.l_name) != LibraryKind::kCxxRuntime && !RefersToWeft(object);
}

}  // namespace

void ScanLoadedObjects() {
  dl_find_object own{};
  WEFT_CHECK(_dl_find_object(reinterpret_cast<void*>(&IsForeignObject), &own) == 0);
  own_object_begin = reinterpret_cast<std::uintptr_t>(own.dlfo_map_start);
  own_object_size = reinterpret_cast<std::uintptr_t>(own.dlfo_map_end) - own_object_begin;

  const auto scan = [](dl_phdr_info* library, std::size_t /*size*/, void* own_link_map) {
    if (ClassifyLibrary(library->dlpi_name) != LibraryKind::kOther) return 0;
    dl_find_object found{};
    if (_dl_find_object(const_cast<ElfW(Phdr)*>(library->dlpi_phdr), &found) != 0 ||
        (found.dlfo_link_map != own_link_map && IsForeignObject(*found.dlfo_link_map))) {
      EnableSlowSwitch(kForeignCallbacks);
    }
    return 0;
  };
  dl_iterate_phdr(scan, own.dlfo_link_map);
}

ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS ABSL_ATTRIBUTE_NO_SANITIZE_THREAD bool
ForeignFrameDetector::HasForeignFrame(const Goroutine& self) {
  const void* const boundary =
      self.cold_data == nullptr ? nullptr : self.cold_data->migration_frame;
  const auto* frame = static_cast<const FrameRecord*>(__builtin_frame_address(0));
  for (const LinkedSegment* segment = GetInnermostSegment(self);; segment = segment->outer) {
    const Stack& stack = segment == nullptr ? self.stack : segment->stack;
    // Each frame must be above the previous one, so a broken chain cannot loop or leave the stack.
    const void* lower_bound = stack.bottom();
    while (frame > lower_bound && frame + 1 <= static_cast<const void*>(stack.top)) {
      if (frame == boundary) return false;
      const auto address = reinterpret_cast<std::uintptr_t>(frame->return_address);
      if (address - own_object_begin >= own_object_size && IsForeignAddress(frame->return_address))
          [[unlikely]] {
        return true;
      }
      lower_bound = std::exchange(frame, frame->caller);
    }
    if (segment == nullptr) return false;
  }
}

bool ForeignFrameDetector::IsForeignAddress(void* address) {
  dl_find_object found;
  if (_dl_find_object(address, &found) != 0) return false;
  for (const CachedObject& object : cache_) {
    if (object.link_map == found.dlfo_link_map && object.begin == found.dlfo_map_start &&
        object.end == found.dlfo_map_end) {
      return object.is_foreign;
    }
  }
  CachedObject& object = cache_[next_index_++ % cache_.size()];
  object = {found.dlfo_link_map, found.dlfo_map_start, found.dlfo_map_end,
            IsForeignObject(*found.dlfo_link_map)};
  return object.is_foreign;
}

}  // namespace weft::internal
