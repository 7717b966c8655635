#ifndef WEFT_PROCESS_INTERNAL_SPAWN_H_
#define WEFT_PROCESS_INTERNAL_SPAWN_H_

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "weft/net/conn.h"
#include "weft/process/process_options.h"

namespace weft::internal {

// The parent's ends of the pipes, indexed by the child's descriptor.
using StandardPipes = std::array<std::optional<net::Conn>, 3>;

struct SpawnedChild {
  pid_t pid = 0;
  StandardPipes pipes;
};

// `arguments` must not be empty. The caller must reap the child.
absl::StatusOr<SpawnedChild> SpawnChild(const std::vector<std::string>& arguments,
                                        const ProcessOptions& options);

}  // namespace weft::internal

#endif  // WEFT_PROCESS_INTERNAL_SPAWN_H_
