#include "weft/debug/internal/leaks/process_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"
#include "weft/base/arena.h"
#include "weft/base/errno_saver.h"
#include "weft/base/page_vector.h"
#include "weft/base/platform.h"
#include "weft/debug/internal/byte_buffer.h"

namespace weft::internal {
namespace {

constexpr std::size_t kReadChunkSize = 64 << 10;

// Bits of an entry of /proc/self/pagemap.
constexpr std::uint64_t kPagePresent = std::uint64_t{1} << 63;
constexpr std::uint64_t kPageSwapped = std::uint64_t{1} << 62;

bool ReadWholeFile(const char* path, ByteBuffer& contents) {
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  ssize_t size = 0;
  do {
    const std::size_t offset = contents.size();
    char* const chunk = contents.Extend(kReadChunkSize);
    size = TEMP_FAILURE_RETRY(read(fd, chunk, kReadChunkSize));
    contents.Truncate(offset + std::max<ssize_t>(size, 0));
  } while (size > 0);
  const ErrnoSaver errno_saver;
  close(fd);
  return size == 0;
}

std::uintptr_t ParseHexadecimal(std::string_view text) {
  std::uintptr_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

}  // namespace

ProcessMemory::~ProcessMemory() {
  for (const int fd : {memory_fd_, pagemap_fd_}) {
    if (fd >= 0) close(fd);
  }
}

bool ProcessMemory::Open() {
  pagemap_buffer_.Extend(kReadChunkSize);
  memory_buffer_.Extend(kReadChunkSize);
  memory_fd_ = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  if (memory_fd_ < 0) return false;
  pagemap_fd_ = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  ByteBuffer maps;
  if (pagemap_fd_ < 0 || !ReadWholeFile("/proc/self/maps", maps)) return false;

  // A line is "begin-end permissions offset device inode path".
  for (const std::string_view line : absl::StrSplit(maps.view(), '\n', absl::SkipEmpty())) {
    const auto fields = absl::StrSplit(line, ' ');
    auto field = fields.begin();
    const std::string_view bounds = *field;
    const std::string_view permissions = *++field;
    const bool is_anonymous = *std::next(field, 3) == "0";
    if (!permissions.starts_with("rw") && !(is_anonymous && permissions.starts_with("r-")))
      continue;
    // If mappings change between two reads, the kernel may list an address twice.
    const std::uintptr_t begin =
        std::max(ParseHexadecimal(bounds), mappings_.empty() ? 0 : mappings_.back().end());
    const std::uintptr_t end = ParseHexadecimal(bounds.substr(bounds.find('-') + 1));
    if (begin < end && !line.ends_with("[vsyscall]")) mappings_.push_back({begin, end});
  }
  return true;
}

void ProcessMemory::Exclude(const void* begin, std::size_t size) {
  const auto address = reinterpret_cast<std::uintptr_t>(begin);
  if (!exclusions_.empty() && exclusions_.back().end() == address) {
    exclusions_.back() = {exclusions_.back().begin(), address + size};
  } else if (size != 0) {
    exclusions_.push_back({address, address + size});
  }
}

void ProcessMemory::ExcludeFramesBelow(const void* address) {
  // Since glibc 2.42, one mapping may have the stacks of several threads.
  constexpr std::uintptr_t kMaxFramesSize = 256 << 10;
  const auto end = reinterpret_cast<std::uintptr_t>(address);
  if (const Range* mapping = FindRange(mappings_, end)) {
    exclusions_.push_back({std::max(mapping->begin(), end - kMaxFramesSize), end});
  }
}

void ProcessMemory::SortExclusions() {
  std::ranges::sort(exclusions_, {}, &Range::begin);
  std::size_t count = 0;
  for (const Range range : exclusions_) {
    if (count != 0 && range.begin() <= exclusions_[count - 1].end()) {
      Range& last = exclusions_[count - 1];
      last = {last.begin(), std::max(last.end(), range.end())};
    } else {
      exclusions_[count++] = range;
    }
  }
  exclusions_.truncate(count);
}

const ProcessMemory::Range* ProcessMemory::FindRange(const PageVector<Range>& ranges,
                                                     std::uintptr_t address) {
  const Range* range = std::ranges::upper_bound(ranges, address, {}, &Range::end);
  return range != ranges.end() && range->begin() <= address ? range : nullptr;
}

bool ProcessMemory::IsScanned(std::uintptr_t address) const {
  return FindRange(mappings_, address) != nullptr && FindRange(exclusions_, address) == nullptr;
}

bool ProcessMemory::Read(std::uintptr_t address, std::span<std::byte> output) const {
  return pread(memory_fd_, output.data(), output.size(), static_cast<off_t>(address)) ==
         std::ssize(output);
}

bool ProcessMemory::Scan(absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit) {
  for (const Range mapping : mappings_) {
    const Range* exclusion =
        std::ranges::upper_bound(exclusions_, mapping.begin(), {}, &Range::end);
    for (std::uintptr_t begin = mapping.begin(); begin < mapping.end(); ++exclusion) {
      const bool is_last = exclusion == exclusions_.end();
      const std::uintptr_t end =
          std::min(mapping.end(), is_last ? UINTPTR_MAX : exclusion->begin());
      if (begin < end && !ScanRange({begin, end}, visit)) return false;
      if (is_last) break;
      begin = exclusion->end();
    }
  }
  return true;
}

// Reading a page that was never touched would allocate page tables for it.
bool ProcessMemory::ScanRange(Range range,
                              absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit) {
  const std::size_t page_size = GetPageSize();
  const auto* entries = reinterpret_cast<const std::uint64_t*>(pagemap_buffer_.data());
  const auto is_touched = [](std::uint64_t entry) {
    return (entry & (kPagePresent | kPageSwapped)) != 0;
  };
  const std::uintptr_t end_page = RoundUp(range.end(), page_size) / page_size;
  for (std::uintptr_t page = range.begin() / page_size; page < end_page;) {
    const std::size_t count = std::min(end_page - page, kReadChunkSize / sizeof *entries);
    const auto size = static_cast<ssize_t>(count * sizeof *entries);
    errno = EIO;  // For a short read.
    if (pread(pagemap_fd_, pagemap_buffer_.data(), size, page * sizeof *entries) != size) {
      return false;
    }
    for (const std::uint64_t* last = entries; last != entries + count;) {
      const std::uint64_t* first = std::find_if(last, entries + count, is_touched);
      last = std::find_if_not(first, entries + count, is_touched);
      ScanTouchedRange({std::max(range.begin(), (page + (first - entries)) * page_size),
                        std::min(range.end(), (page + (last - entries)) * page_size)},
                       visit);
    }
    page += count;
  }
  return true;
}

void ProcessMemory::ScanTouchedRange(
    Range range, absl::FunctionRef<void(std::span<const std::uintptr_t>)> visit) {
  constexpr std::size_t kWordSize = sizeof(std::uintptr_t);
  for (std::uintptr_t address = RoundUp(range.begin(), kWordSize); address < range.end();) {
    const std::size_t size = std::min(RoundUp(range.end() - address, kWordSize), kReadChunkSize);
    const ssize_t read_size =
        pread(memory_fd_, memory_buffer_.data(), size, static_cast<off_t>(address));
    if (read_size <= 0) {  // It is a guard region, or has been unmapped.
      address = RoundUp(address + 1, GetPageSize());
      continue;
    }
    visit({reinterpret_cast<const std::uintptr_t*>(memory_buffer_.data()), read_size / kWordSize});
    address += read_size;
  }
}

}  // namespace weft::internal
