#ifndef WEFT_COMPONENTS_H_
#define WEFT_COMPONENTS_H_

#include <string>

namespace weft {

// Returns one line that names the implementation of each replaceable component in this program:
// "stack_allocator=pooled preemption=signal handoff=lazy poller=uring queue_policy=work_stealing".
std::string DescribeComponents();

}  // namespace weft

#endif  // WEFT_COMPONENTS_H_
