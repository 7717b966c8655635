// For tests: selects an EpollPoller with several instances, as on a large machine.
#include <memory>

#include "weft/netpoll/epoll_poller.h"
#include "weft/netpoll/poller.h"

namespace weft {

std::unique_ptr<Poller> MakePoller() { return std::make_unique<EpollPoller>(/*instance_count=*/3); }

}  // namespace weft
