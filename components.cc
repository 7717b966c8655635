#include "weft/components.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "weft/netpoll/poller.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft {

std::string DescribeComponents() {
  const internal::SchedulerComponents scheduler = internal::GetSchedulerComponents();
  return absl::StrCat("stack_allocator=", scheduler.stack_allocator.name(),
                      " preemption=", scheduler.preempter_name,
                      " handoff=", scheduler.handoff_policy_name, " poller=", MakePoller()->name(),
                      " queue_policy=", scheduler.queue_policy_name);
}

}  // namespace weft
