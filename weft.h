// The umbrella header for goroutines, synchronization and diagnostics. README.md introduces them.

#ifndef WEFT_WEFT_H_
#define WEFT_WEFT_H_

// IWYU pragma: begin_exports
#include "weft/components.h"
#include "weft/debug/dump.h"
#include "weft/debug/labels.h"
#include "weft/debug/leaks.h"
#include "weft/debug/profile.h"
#include "weft/debug/stats.h"
#include "weft/debug/trace.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/migrating_thread_local.h"
#include "weft/scheduler/parker.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/stack_usage.h"
#include "weft/scheduler/with_stack.h"
#include "weft/scheduler/world.h"
#include "weft/sync/after_func.h"
#include "weft/sync/case_list.h"
#include "weft/sync/chan.h"
#include "weft/sync/cond.h"
#include "weft/sync/connection_pool.h"
#include "weft/sync/context.h"
#include "weft/sync/future.h"
#include "weft/sync/group.h"
#include "weft/sync/mutex.h"
#include "weft/sync/once.h"
#include "weft/sync/parallel.h"
#include "weft/sync/rw_mutex.h"
#include "weft/sync/select.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/signal_scope.h"
#include "weft/sync/signal_watcher.h"
#include "weft/sync/timer.h"
#include "weft/sync/wait_group.h"
// IWYU pragma: end_exports

#endif  // WEFT_WEFT_H_
