# Generated from the BUILD files by tools/generate_cmake. Do not edit.
# cmake/build_libraries.cmake describes the commands.

weft_declare_library(components
  DEPS handoff preemption stack_allocator syscall_wrappers)

weft_declare_library(flush_logs
  ALWAYS_LINK
  SOURCES flush_logs.cc
  DEPS scheduler_extension)

weft_declare_component(handoff syscall_use_lazy)

weft_declare_component(poller netpoll_use_uring)

weft_declare_component(preemption preempt_use_signal)

weft_declare_component(queue_policy scheduler_policy_use_work_stealing)

weft_declare_library(runtime
  SOURCES components.cc
  HEADERS components.h weft.h
  DEPS components flush_logs debug net netpoll scheduler sync absl::strings)

weft_declare_library(shared_runtime
  SHARED
  DEPS runtime gc)

weft_declare_component(stack_allocator stack_use_pooled)

weft_declare_library(base
  SOURCES base/arena.cc base/atomic.cc base/biased_lock.cc base/escaped_text.cc base/fatal.cc
    base/library_kind.cc base/lock_rank.cc base/process_limits.cc base/signal_stack.cc
    base/slow_switch.cc base/spin_lock.cc base/thread_state.cc
  HEADERS base/arena.h base/atomic.h base/backoff.h base/biased_lock.h base/captured_result.h
    base/clock.h base/discard_result.h base/errno_saver.h base/escaped_text.h base/fatal.h
    base/fatal_note.h base/fault_injection.h base/interposed.h base/intrusive_list.h
    base/jemalloc.h base/leak_checker.h base/library_kind.h base/lock_rank.h base/note.h
    base/page_vector.h base/platform.h base/process_limits.h base/random.h base/sanitizer.h
    base/signal_mask.h base/signal_safe_lock.h base/signal_stack.h base/single_writer.h
    base/slow_switch.h base/spin_lock.h base/start_thread.h base/thread_state.h
  LINK_OPTIONS -pthread -Wl,--undefined=weft_thread_state -Wl,-z,nodelete
  DEPS absl::config absl::core_headers)

weft_declare_library(base_environment
  HEADERS base/environment.h
  DEPS absl::strings)

weft_declare_library(base_signal_chain
  SOURCES base/signal_chain.cc
  HEADERS base/signal_chain.h
  DEPS base)

weft_declare_library(base_signal_context
  HEADERS base/signal_context.h
  DEPS base)

weft_declare_library(base_time
  HEADERS base/time.h
  DEPS base absl::time)

weft_declare_library(debug_http
  SOURCES debug/http/endpoints.cc debug/http/status_page.cc debug/http/timeline_picture.cc
  HEADERS debug/http/endpoints.h debug/http/html.h debug/http/status_page.h
    debug/http/timeline_picture.h
  DEPS base base_time debug net_http sync_context absl::flat_hash_map absl::status absl::statusor
    absl::strings absl::str_format)

weft_declare_library(debug
  ALWAYS_LINK
  SOURCES debug/internal/deadlock.cc debug/internal/debug_settings.cc
    debug/internal/install_observer.cc debug/internal/sched_trace.cc
  HEADERS debug/internal/deadlock.h debug/internal/debug_settings.h debug/internal/sched_trace.h
  DEPS debug_dump debug_labels debug_leaks debug_profile debug_stats debug_support debug_trace base
    base_environment scheduler absl::statusor absl::strings)

weft_declare_library(debug_dump
  SOURCES debug/dump.cc debug/internal/backtrace.cc debug/internal/crash_dump.cc
    debug/internal/dump_printer.cc debug/internal/goroutine_snapshot.cc
    debug/internal/parked_dump.cc debug/internal/text_sink.cc
  HEADERS debug/dump.h debug/internal/backtrace.h debug/internal/best_effort_stop.h
    debug/internal/crash_dump.h debug/internal/dump_printer.h debug/internal/goroutine_snapshot.h
    debug/internal/parked_dump.h debug/internal/text_sink.h
  DEPS debug_labels base base_signal_context scheduler sync_mutex syscall absl::core_headers
    absl::symbolize absl::function_ref absl::hash absl::span)

weft_declare_library(debug_flags
  SOURCES debug/flags.cc
  HEADERS debug/flags.h
  DEPS base scheduler absl::strings absl::time gflags::gflags)

weft_declare_library(debug_labels
  SOURCES debug/internal/label_set.cc debug/labels.cc
  HEADERS debug/internal/label_set.h debug/labels.h
  DEPS base scheduler absl::no_destructor absl::cleanup)

weft_declare_library(debug_leaks
  SOURCES debug/internal/leaks/leak_finder.cc debug/internal/leaks/process_memory.cc
    debug/internal/leaks/thread_pause.cc debug/internal/leaks/wait_graph.cc debug/leaks.cc
  HEADERS debug/internal/leaks/leak_finder.h debug/internal/leaks/process_memory.h
    debug/internal/leaks/thread_pause.h debug/internal/leaks/wait_graph.h debug/leaks.h
  DEPS debug_dump debug_profile debug_support base scheduler stack sync_chan sync_select
    absl::function_ref absl::status absl::statusor absl::strings)

weft_declare_library(debug_profile
  SOURCES debug/internal/profile/cpu_accounting.cc debug/internal/profile/cpu_profiler.cc
    debug/internal/profile/cpu_sampler.cc debug/internal/profile/goroutine_profile.cc
    debug/internal/profile/interval_profiler.cc debug/internal/profile/mutex_profiler.cc
    debug/internal/profile/pprof_encoder.cc debug/internal/profile/sample_table.cc debug/profile.cc
  HEADERS debug/internal/profile/cpu_accounting.h debug/internal/profile/cpu_sampler.h
    debug/internal/profile/goroutine_profile.h debug/internal/profile/pprof_encoder.h
    debug/internal/profile/profile_exit.h debug/internal/profile/profiler.h
    debug/internal/profile/sample_table.h debug/profile.h
  DEPS debug_dump debug_labels debug_support base base_time scheduler sync_context
    absl::no_destructor absl::cleanup absl::function_ref absl::status absl::statusor absl::strings)

weft_declare_library(debug_stats
  SOURCES debug/prometheus.cc debug/stats.cc
  HEADERS debug/stats.h
  DEPS debug_labels debug_profile base base_time scheduler absl::status absl::strings
    absl::str_format absl::span)

weft_declare_library(debug_support
  SOURCES debug/internal/event_listener.cc debug/internal/profiling_signal.cc
    debug/internal/session.cc debug/internal/string_table.cc debug/internal/symbolizer.cc
    debug/internal/threads.cc
  HEADERS debug/internal/byte_buffer.h debug/internal/event_listener.h debug/internal/id_map.h
    debug/internal/profiling_signal.h debug/internal/proto_writer.h debug/internal/session.h
    debug/internal/sharded.h debug/internal/string_table.h debug/internal/symbolizer.h
    debug/internal/threads.h
  DEPS debug_dump base base_signal_chain base_time scheduler absl::no_destructor absl::function_ref
    absl::hash absl::status absl::strings absl::time)

weft_declare_library(debug_trace
  SOURCES debug/internal/trace/json_writer.cc debug/internal/trace/latency_monitor.cc
    debug/internal/trace/perfetto_writer.cc debug/internal/trace/stack_depot.cc
    debug/internal/trace/trace_converter.cc debug/internal/trace/trace_recorder.cc
    debug/internal/trace/trace_session.cc debug/trace.cc
  HEADERS debug/internal/trace/json_writer.h debug/internal/trace/latency_monitor.h
    debug/internal/trace/perfetto_writer.h debug/internal/trace/stack_depot.h
    debug/internal/trace/trace_converter.h debug/internal/trace/trace_recorder.h
    debug/internal/trace/trace_session.h debug/internal/trace/trace_writer.h debug/trace.h
  DEPS debug_dump debug_labels debug_support base base_time scheduler sync_context absl::cleanup
    absl::hash absl::status absl::statusor absl::strings absl::time absl::span)

weft_declare_library(gc
  SOURCES gc/control.cc gc/internal/allocate.cc gc/internal/allocation_cache.cc
    gc/internal/background_work.cc gc/internal/collector.cc gc/internal/destructor_queue.cc
    gc/internal/gray_set.cc gc/internal/heap.cc gc/internal/marker.cc gc/internal/pacer.cc
    gc/internal/page_allocator.cc gc/internal/page_map.cc gc/internal/pause.cc
    gc/internal/span_pool.cc gc/internal/stack_scanner.cc gc/internal/sweep.cc
    gc/internal/tagged_pointer.cc gc/internal/telemetry.cc gc/internal/verify.cc
  HEADERS gc/control.h gc/gc.h gc/internal/allocate.h gc/internal/allocation_cache.h
    gc/internal/background_work.h gc/internal/collector.h gc/internal/destructor_queue.h
    gc/internal/gray_set.h gc/internal/heap.h gc/internal/layout.h gc/internal/marker.h
    gc/internal/object_kind.h gc/internal/pacer.h gc/internal/page_allocator.h
    gc/internal/page_map.h gc/internal/pause.h gc/internal/pause_log.h gc/internal/sanitizer.h
    gc/internal/span_pool.h gc/internal/stack_scanner.h gc/internal/sweep.h
    gc/internal/tagged_pointer.h gc/internal/telemetry.h gc/internal/try_spawn.h
    gc/internal/verify.h gc/internal/write_barrier.h gc/ptr.h gc/vector.h gc/weak.h
  DEPS components base base_signal_context base_time preempt scheduler stack absl::config
    absl::core_headers absl::cleanup absl::function_ref)

weft_declare_library(gc_stw
  SOURCES gc_stw/coordinator.cc gc_stw/participant.cc
  HEADERS gc_stw/coordinator.h gc_stw/participant.h
  DEPS base absl::core_headers)

weft_declare_library(net_http
  SOURCES net/http/internal/connection.cc net/http/internal/connection_input.cc
    net/http/internal/pattern.cc net/http/internal/request_body.cc
    net/http/internal/request_parser.cc net/http/internal/response_writer.cc
    net/http/internal/route_table.cc net/http/internal/syntax.cc net/http/mux.cc
    net/http/request.cc net/http/response.cc net/http/server.cc
  HEADERS net/http/handler.h net/http/http.h net/http/internal/connection.h
    net/http/internal/connection_input.h net/http/internal/pattern.h
    net/http/internal/request_body.h net/http/internal/request_parser.h
    net/http/internal/response_writer.h net/http/internal/route_table.h net/http/internal/syntax.h
    net/http/internal/timeouts.h net/http/mux.h net/http/request.h net/http/response.h
    net/http/server.h
  DEPS base base_time net scheduler sync_context sync_mutex sync_semaphore sync_wait_group
    absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::function_ref
    absl::status absl::statusor absl::strings absl::charset absl::time absl::span llhttp::llhttp)

weft_declare_library(net_tls
  SOURCES net/tls/config.cc net/tls/conn.cc net/tls/internal/session.cc
  HEADERS net/tls/config.h net/tls/conn.h net/tls/internal/openssl.h net/tls/internal/session.h
    net/tls/tls.h
  DEPS base base_time net scheduler sync_context sync_mutex sync_wait_group absl::no_destructor
    absl::cleanup absl::function_ref absl::status absl::statusor absl::strings absl::span
    OpenSSL::Crypto OpenSSL::SSL)

weft_declare_library(net
  HEADERS net/net.h
  DEPS net_without_poller poller)

weft_declare_library(net_without_poller
  SOURCES net/conn.cc net/dial.cc net/handle.cc net/internal/address.cc net/internal/endpoint.cc
    net/internal/fd_endpoint.cc net/internal/fd_wait.cc net/internal/fd_watcher.cc
    net/internal/io_result.cc net/internal/kernel_copier.cc net/internal/library_poll.cc
    net/internal/library_sockets.cc net/internal/library_waiter.cc net/internal/nonblocking_io.cc
    net/internal/poller_io_source.cc net/internal/resolver.cc net/internal/socket.cc
    net/internal/transfer_batcher.cc net/library_scope.cc net/listener.cc net/packet_conn.cc
    net/pipe.cc net/reader.cc net/stream.cc net/wait_fd.cc net/writer.cc
  HEADERS net/conn.h net/handle.h net/internal/address.h net/internal/control_operation.h
    net/internal/endpoint.h net/internal/fd_endpoint.h net/internal/fd_wait.h
    net/internal/fd_watcher.h net/internal/io_result.h net/internal/kernel_copier.h
    net/internal/library_interceptor.h net/internal/library_waiter.h net/internal/nonblocking_io.h
    net/internal/poller_io_source.h net/internal/ppoll_blocker.h net/internal/resolver.h
    net/internal/socket.h net/internal/transfer_batcher.h net/library_scope.h net/listen_options.h
    net/listener.h net/net.h net/packet_conn.h net/reader.h net/stream.h net/wait_fd.h net/writer.h
  DEPS base base_time netpoll scheduler sync_chan sync_context syscall_call_interceptor
    absl::core_headers absl::no_destructor absl::cleanup absl::fixed_array absl::inlined_vector
    absl::function_ref absl::status absl::statusor absl::strings absl::span)

weft_declare_library(netpoll_epoll_poller
  SOURCES netpoll/epoll_poller.cc netpoll/poll_record_table.cc
  HEADERS netpoll/epoll_poller.h netpoll/poll_record_table.h
  DEPS netpoll base)

weft_declare_library(netpoll
  SOURCES netpoll/io_batch.cc
  HEADERS netpoll/io_batch.h netpoll/poll_event.h netpoll/poller.h
  DEPS base absl::core_headers)

weft_declare_library(netpoll_uring_poller
  SOURCES netpoll/uring_poller.cc
  HEADERS netpoll/uring_poller.h
  DEPS netpoll_epoll_poller netpoll base liburing::liburing)

weft_declare_library(netpoll_use_epoll
  ALWAYS_LINK
  SOURCES netpoll/use_epoll.cc
  DEPS netpoll_epoll_poller netpoll)

weft_declare_library(netpoll_use_uring
  ALWAYS_LINK
  SOURCES netpoll/use_uring.cc
  DEPS netpoll netpoll_uring_poller)

weft_declare_library(preempt
  HEADERS preempt/no_interrupt_scope.h preempt/preempter.h
  DEPS base base_signal_context)

weft_declare_library(preempt_use_cooperative
  ALWAYS_LINK
  SOURCES preempt/cooperative_preempter.cc
  DEPS preempt)

weft_declare_library(preempt_use_signal
  ALWAYS_LINK
  SOURCES preempt/leaf_routines.cc preempt/safe_points.cc preempt/signal_preempter.cc
    preempt/thread_signaler.cc
  HEADERS preempt/leaf_routines.h preempt/safe_points.h preempt/thread_signaler.h
  DEPS preempt base base_signal_chain base_signal_context absl::core_headers)

weft_declare_library(process
  SOURCES process/internal/child.cc process/internal/spawn.cc process/process.cc
  HEADERS process/internal/child.h process/internal/spawn.h process/process.h
    process/process_options.h
  DEPS base net scheduler sync_context sync_future absl::core_headers absl::status absl::statusor
    absl::strings)

weft_declare_library(scheduler_extension
  SOURCES scheduler/extension/current.cc scheduler/extension/hooks.cc
    scheduler/extension/inspect.cc scheduler/extension/io_source.cc scheduler/extension/join.cc
    scheduler/extension/park.cc scheduler/extension/single_thread.cc scheduler/extension/spawn.cc
    scheduler/extension/timer.cc
  HEADERS scheduler/extension/blocking_call.h scheduler/extension/current.h
    scheduler/extension/hooks.h scheduler/extension/inspect.h scheduler/extension/io_source.h
    scheduler/extension/join.h scheduler/extension/park.h scheduler/extension/priority.h
    scheduler/extension/single_thread.h scheduler/extension/spawn.h scheduler/extension/timer.h
  DEPS base scheduler_options scheduler_internal_tuning scheduler_internal_core
    scheduler_internal_instrumentation scheduler_internal_lifecycle scheduler_internal_monitor
    scheduler_internal_run_queue scheduler_internal_safepoint scheduler_internal_stacks
    scheduler_internal_state scheduler_internal_task scheduler_internal_timer stack absl::cleanup
    absl::function_ref)

weft_declare_library(scheduler_internal_core
  SOURCES scheduler/internal/core/blocking_call.cc scheduler/internal/core/dispatch.cc
    scheduler/internal/core/find_runnable.cc scheduler/internal/core/goroutine_main.cc
    scheduler/internal/core/handoff.cc scheduler/internal/core/machine_loop.cc
    scheduler/internal/core/migrating_state.cc scheduler/internal/core/requests.cc
    scheduler/internal/core/runtime_scope.cc scheduler/internal/core/select_level.cc
    scheduler/internal/core/spawn.cc scheduler/internal/core/thread_park.cc
    scheduler/internal/core/wake.cc
  HEADERS scheduler/internal/core/blocking_call.h scheduler/internal/core/dispatch.h
    scheduler/internal/core/find_runnable.h scheduler/internal/core/goroutine_main.h
    scheduler/internal/core/handoff.h scheduler/internal/core/machine_loop.h
    scheduler/internal/core/migrating_state.h scheduler/internal/core/next_context.h
    scheduler/internal/core/requests.h scheduler/internal/core/run_time.h
    scheduler/internal/core/runtime_scope.h scheduler/internal/core/select_level.h
    scheduler/internal/core/spawn.h scheduler/internal/core/switch.h
    scheduler/internal/core/thread_park.h scheduler/internal/core/wake.h
  DEPS base base_time gc_stw preempt scheduler_internal_tuning scheduler_internal_instrumentation
    scheduler_internal_run_queue scheduler_internal_state scheduler_internal_task stack syscall
    syscall_errno absl::core_headers absl::cleanup absl::function_ref)

weft_declare_library(scheduler_internal_instrumentation
  SOURCES scheduler/internal/instrumentation/globals.cc scheduler/internal/instrumentation/tsan.cc
  HEADERS scheduler/internal/instrumentation/metrics.h
    scheduler/internal/instrumentation/observer.h scheduler/internal/instrumentation/simulator.h
    scheduler/internal/instrumentation/trace.h scheduler/internal/instrumentation/tsan.h
  DEPS base syscall_errno absl::dynamic_annotations absl::synchronization absl::time)

weft_declare_library(scheduler_internal_lifecycle_debugger_layout
  SOURCES scheduler/internal/lifecycle/debugger_layout.cc
  HEADERS scheduler/internal/lifecycle/debugger_layout.h
  COMPILE_OPTIONS -fno-access-control -Wno-invalid-offsetof
  DEPS scheduler_internal_state scheduler_internal_task stack)

weft_declare_library(scheduler_internal_lifecycle
  SOURCES scheduler/internal/lifecycle/cpu_quota.cc scheduler/internal/lifecycle/crash.cc
    scheduler/internal/lifecycle/default_procs.cc scheduler/internal/lifecycle/exit.cc
    scheduler/internal/lifecycle/leak_check.cc scheduler/internal/lifecycle/machine_threads.cc
    scheduler/internal/lifecycle/settings.cc scheduler/internal/lifecycle/shutdown.cc
    scheduler/internal/lifecycle/startup.cc scheduler/internal/lifecycle/stdio_streams.cc
    scheduler/internal/lifecycle/threads.cc
  HEADERS scheduler/internal/lifecycle/cpu_quota.h scheduler/internal/lifecycle/crash.h
    scheduler/internal/lifecycle/default_procs.h scheduler/internal/lifecycle/exit.h
    scheduler/internal/lifecycle/leak_check.h scheduler/internal/lifecycle/machine_threads.h
    scheduler/internal/lifecycle/settings.h scheduler/internal/lifecycle/shutdown.h
    scheduler/internal/lifecycle/startup.h scheduler/internal/lifecycle/stdio_streams.h
    scheduler/internal/lifecycle/threads.h
  DEPS scheduler_internal_lifecycle_debugger_layout base base_environment base_time
    scheduler_options scheduler_internal_tuning scheduler_internal_core
    scheduler_internal_instrumentation scheduler_internal_monitor scheduler_internal_safepoint
    scheduler_internal_stacks scheduler_internal_state scheduler_internal_task stack syscall
    syscall_errno absl::core_headers absl::function_ref absl::strings absl::synchronization)

weft_declare_library(scheduler_internal_monitor
  SOURCES scheduler/internal/monitor/oversubscription.cc scheduler/internal/monitor/preemption.cc
    scheduler/internal/monitor/priority_inheritance.cc scheduler/internal/monitor/scavenger.cc
    scheduler/internal/monitor/sysmon.cc scheduler/internal/monitor/sysmon_tick.cc
    scheduler/internal/monitor/thread_budget.cc
  HEADERS scheduler/internal/monitor/early_demotion.h scheduler/internal/monitor/oversubscription.h
    scheduler/internal/monitor/preemption.h scheduler/internal/monitor/priority_inheritance.h
    scheduler/internal/monitor/scavenger.h scheduler/internal/monitor/sysmon.h
    scheduler/internal/monitor/sysmon_tick.h scheduler/internal/monitor/thread_budget.h
  DEPS base gc_stw scheduler_internal_tuning scheduler_internal_core
    scheduler_internal_instrumentation scheduler_internal_run_queue scheduler_internal_safepoint
    scheduler_internal_state scheduler_internal_task syscall)

weft_declare_library(scheduler_internal_run_queue
  SOURCES scheduler/internal/run_queue/global_queue.cc scheduler/internal/run_queue/level_queue.cc
    scheduler/internal/run_queue/level_selector.cc scheduler/internal/run_queue/local_queue.cc
    scheduler/internal/run_queue/spawn_stack.cc
  HEADERS scheduler/internal/run_queue/classify.h scheduler/internal/run_queue/global_queue.h
    scheduler/internal/run_queue/level_queue.h scheduler/internal/run_queue/level_selector.h
    scheduler/internal/run_queue/local_queue.h scheduler/internal/run_queue/policy_traits.h
    scheduler/internal/run_queue/remove_if.h scheduler/internal/run_queue/spawn_stack.h
  DEPS queue_policy base scheduler_internal_tuning scheduler_internal_instrumentation
    scheduler_internal_task scheduler_policy absl::core_headers absl::function_ref)

weft_declare_library(scheduler_internal_safepoint
  SOURCES scheduler/internal/safepoint/allocating_stop.cc
    scheduler/internal/safepoint/allocator_probe.cc scheduler/internal/safepoint/resize.cc
    scheduler/internal/safepoint/stop_the_world.cc scheduler/internal/safepoint/suspend.cc
  HEADERS scheduler/internal/safepoint/allocating_stop.h
    scheduler/internal/safepoint/allocator_probe.h scheduler/internal/safepoint/resize.h
    scheduler/internal/safepoint/stop_the_world.h scheduler/internal/safepoint/suspend.h
  DEPS base gc_stw scheduler_internal_core scheduler_internal_instrumentation
    scheduler_internal_state scheduler_internal_task stack syscall absl::function_ref)

weft_declare_library(scheduler_internal_stacks
  SOURCES scheduler/internal/stacks/fault_report.cc scheduler/internal/stacks/live_stack.cc
    scheduler/internal/stacks/reclaim.cc scheduler/internal/stacks/thread_stacks.cc
    scheduler/internal/stacks/trim.cc
  HEADERS scheduler/internal/stacks/fault_report.h scheduler/internal/stacks/live_stack.h
    scheduler/internal/stacks/reclaim.h scheduler/internal/stacks/thread_segment.h
    scheduler/internal/stacks/thread_stacks.h scheduler/internal/stacks/trim.h
  DEPS base base_signal_context scheduler_internal_tuning scheduler_internal_core
    scheduler_internal_safepoint scheduler_internal_state scheduler_internal_task stack
    syscall_errno absl::function_ref)

weft_declare_library(scheduler_internal_state
  SOURCES scheduler/internal/state/arming_allocator.cc scheduler/internal/state/blocking_poller.cc
    scheduler/internal/state/idle_set.cc scheduler/internal/state/machine.cc
    scheduler/internal/state/processor_set.cc scheduler/internal/state/processor_stacks.cc
    scheduler/internal/state/scheduler.cc
  HEADERS scheduler/internal/state/arming_allocator.h scheduler/internal/state/backlogs.h
    scheduler/internal/state/blocking_poller.h scheduler/internal/state/goroutine_id.h
    scheduler/internal/state/idle_set.h scheduler/internal/state/io_source.h
    scheduler/internal/state/machine.h scheduler/internal/state/precise_sleep.h
    scheduler/internal/state/preempt_request.h scheduler/internal/state/priority_donors.h
    scheduler/internal/state/processor.h scheduler/internal/state/processor_set.h
    scheduler/internal/state/processor_stacks.h scheduler/internal/state/scheduler.h
    scheduler/internal/state/spinning_counters.h scheduler/internal/state/steal_backoff.h
    scheduler/internal/state/switch_counter.h scheduler/internal/state/wake_sampler.h
  DEPS base gc_stw preempt scheduler_options scheduler_internal_tuning
    scheduler_internal_instrumentation scheduler_internal_run_queue scheduler_internal_task
    scheduler_internal_timer stack syscall syscall_errno absl::core_headers
    absl::dynamic_annotations absl::function_ref)

weft_declare_library(scheduler_internal_task
  SOURCES scheduler/internal/task/cold_data.cc scheduler/internal/task/foreign_frames.cc
    scheduler/internal/task/inherited_values.cc scheduler/internal/task/local_values.cc
    scheduler/internal/task/status.cc scheduler/internal/task/suspend_parked.cc
  HEADERS scheduler/internal/task/cold_data.h scheduler/internal/task/foreign_frames.h
    scheduler/internal/task/goroutine.h scheduler/internal/task/inherited_values.h
    scheduler/internal/task/join_block.h scheduler/internal/task/lazy_task.h
    scheduler/internal/task/level.h scheduler/internal/task/local_values.h
    scheduler/internal/task/record_pool.h scheduler/internal/task/status.h
    scheduler/internal/task/suspend_parked.h scheduler/internal/task/timer_entry.h
    scheduler/internal/task/waiter.h
  DEPS base scheduler_options scheduler_internal_tuning scheduler_internal_instrumentation
    scheduler_policy stack absl::core_headers absl::no_destructor absl::cleanup absl::flat_hash_map
    absl::flat_hash_set absl::function_ref)

weft_declare_library(scheduler_internal_timer
  SOURCES scheduler/internal/timer/timer_heap.cc
  HEADERS scheduler/internal/timer/timer_heap.h
  DEPS base scheduler_internal_tuning scheduler_internal_task)

weft_declare_library(scheduler_internal_tuning
  HEADERS scheduler/internal/tuning.h
  DEPS base)

weft_declare_library(scheduler_policy
  HEADERS scheduler/policy/fifo.h scheduler/policy/global_queue.h scheduler/policy/plain_go.h
    scheduler/policy/priority.h scheduler/policy/queue_policy.h scheduler/policy/work_stealing.h
  DEPS base)

weft_declare_library(scheduler_policy_use_global_queue
  HEADERS scheduler/policy/use_global_queue/weft/selected_queue_policy.h
  INCLUDES scheduler/policy/use_global_queue
  DEPS scheduler_policy)

weft_declare_library(scheduler_policy_use_plain_go
  HEADERS scheduler/policy/use_plain_go/weft/selected_queue_policy.h
  INCLUDES scheduler/policy/use_plain_go
  DEPS scheduler_policy)

weft_declare_library(scheduler_policy_use_priority
  HEADERS scheduler/policy/use_priority/weft/selected_queue_policy.h
  INCLUDES scheduler/policy/use_priority
  DEPS scheduler_policy)

weft_declare_library(scheduler_policy_use_work_stealing
  HEADERS scheduler/policy/use_work_stealing/weft/selected_queue_policy.h
  INCLUDES scheduler/policy/use_work_stealing
  DEPS scheduler_policy)

weft_declare_library(scheduler_options
  HEADERS scheduler/go_options.h scheduler/options.h
  DEPS base_time)

weft_declare_library(scheduler
  SOURCES scheduler/go.cc scheduler/goroutine_local.cc scheduler/parker.cc scheduler/runtime.cc
    scheduler/stack_usage.cc scheduler/with_stack.cc scheduler/world.cc
  HEADERS scheduler/blocking.h scheduler/go.h scheduler/goroutine_local.h
    scheduler/migrating_thread_local.h scheduler/parker.h scheduler/preemption.h
    scheduler/runtime.h scheduler/stack_usage.h scheduler/with_stack.h scheduler/world.h
  DEPS scheduler_options base base_time preempt scheduler_extension scheduler_internal_core
    scheduler_internal_instrumentation scheduler_internal_lifecycle scheduler_internal_safepoint
    scheduler_internal_stacks scheduler_internal_state scheduler_internal_task stack syscall
    syscall_errno absl::core_headers absl::function_ref absl::status absl::strings)

weft_declare_library(stack_mapped
  SOURCES stack/mapped_allocator.cc
  HEADERS stack/mapped_allocator.h
  DEPS stack base)

weft_declare_library(stack_pooled
  SOURCES stack/internal/guard_cache.cc stack/internal/slab.cc stack/pooled_allocator.cc
  HEADERS stack/internal/guard_cache.h stack/internal/slab.h stack/pooled_allocator.h
  DEPS stack base)

weft_declare_library(stack
  SOURCES stack/cache.cc stack/context.cc stack/context_switch.S
    stack/internal/packed_stack_store.cc stack/internal/virtual_memory.cc stack/overflow.cc
    stack/packer.cc stack/sanitizer.cc stack/segment.cc stack/usage.cc
  HEADERS stack/allocator.h stack/cache.h stack/context.h stack/context_switch.h
    stack/internal/packed_stack_store.h stack/internal/virtual_memory.h stack/overflow.h
    stack/packer.h stack/sanitizer.h stack/segment.h stack/stack.h stack/usage.h
  DEPS base base_signal_chain base_signal_context absl::config absl::function_ref)

weft_declare_library(stack_use_mapped
  ALWAYS_LINK
  SOURCES stack/use_mapped.cc
  DEPS stack_mapped stack)

weft_declare_library(stack_use_pooled
  ALWAYS_LINK
  SOURCES stack/use_pooled.cc
  DEPS stack_pooled stack)

weft_declare_library(sync_after_func
  SOURCES sync/after_func.cc
  HEADERS sync/after_func.h
  DEPS sync_ref_ptr base base_time scheduler)

weft_declare_library(sync_chan
  SOURCES sync/internal/chan_core.cc sync/internal/chan_operations.cc
    sync/internal/slot_sequence.cc
  HEADERS sync/chan.h sync/internal/chan_core.h sync/internal/chan_operations.h
    sync/internal/chan_value.h sync/internal/slot_sequence.h
  DEPS sync_context sync_ref_ptr sync_slot_wait_table base scheduler absl::function_ref
    absl::status absl::statusor)

weft_declare_library(sync_cond
  SOURCES sync/cond.cc
  HEADERS sync/cond.h
  DEPS sync_context sync_lock_internals sync_mutex base scheduler absl::core_headers absl::status)

weft_declare_library(sync_connection_pool
  HEADERS sync/connection_pool.h
  DEPS sync_context sync_mutex sync_semaphore base base_time scheduler absl::core_headers
    absl::status absl::statusor)

weft_declare_library(sync_context
  SOURCES sync/context.cc sync/internal/cancellable_wait.cc sync/internal/context_state.cc
  HEADERS sync/context.h sync/internal/cancellable_wait.h sync/internal/context_state.h
  DEPS sync_after_func sync_ref_ptr base base_time scheduler absl::core_headers absl::no_destructor
    absl::status)

weft_declare_library(sync_future
  HEADERS sync/future.h
  DEPS sync_context sync_join_internals base scheduler absl::cleanup absl::status absl::statusor)

weft_declare_library(sync_group
  SOURCES sync/group.cc
  HEADERS sync/group.h
  DEPS sync_context sync_join_internals sync_lock_internals sync_semaphore sync_wait_group base
    scheduler absl::cleanup absl::status)

weft_declare_library(sync_join_internals
  SOURCES sync/internal/completion.cc sync/internal/first_failure.cc sync/internal/fork_join.cc
    sync/internal/parallel_loop.cc
  HEADERS sync/internal/completion.h sync/internal/first_failure.h sync/internal/fork_join.h
    sync/internal/future_state.h sync/internal/parallel_loop.h
  DEPS sync_context sync_lock_internals base scheduler absl::function_ref absl::status)

weft_declare_library(sync_lock_internals
  HEADERS sync/internal/annotated_lock.h sync/internal/spawn_with_epilogue.h
    sync/internal/stale_waiters.h
  DEPS scheduler absl::core_headers absl::cleanup)

weft_declare_library(sync_mutex
  SOURCES sync/mutex.cc
  HEADERS sync/mutex.h
  DEPS sync_context sync_lock_internals base scheduler absl::core_headers absl::status)

weft_declare_library(sync_once
  SOURCES sync/once.cc
  HEADERS sync/once.h
  DEPS sync_context base scheduler absl::cleanup absl::status)

weft_declare_library(sync_parallel
  HEADERS sync/parallel.h
  DEPS sync_context sync_join_internals base scheduler absl::status absl::statusor)

weft_declare_library(sync_ref_ptr
  HEADERS sync/internal/ref_ptr.h
  DEPS base)

weft_declare_library(sync_rw_mutex
  SOURCES sync/rw_mutex.cc
  HEADERS sync/rw_mutex.h
  DEPS sync_context sync_lock_internals base scheduler absl::core_headers absl::status)

weft_declare_library(sync_select
  SOURCES sync/case_list.cc sync/internal/select_operation.cc
  HEADERS sync/case_list.h sync/internal/select_cases.h sync/internal/select_operation.h
    sync/select.h
  DEPS sync_chan sync_context sync_future sync_join_internals sync_ref_ptr base base_time scheduler
    absl::cleanup)

weft_declare_library(sync_semaphore
  SOURCES sync/semaphore.cc
  HEADERS sync/semaphore.h
  DEPS sync_context sync_lock_internals base scheduler absl::status absl::strings)

weft_declare_library(sync_signal_scope
  SOURCES sync/signal_scope.cc
  HEADERS sync/signal_scope.h
  DEPS sync_chan sync_context sync_signal_watcher base scheduler absl::status)

weft_declare_library(sync_signal_watcher
  SOURCES sync/signal_watcher.cc
  HEADERS sync/signal_watcher.h
  DEPS sync_chan base scheduler absl::no_destructor)

weft_declare_library(sync_slot_wait_table
  HEADERS sync/internal/slot_wait_table.h
  DEPS base)

weft_declare_library(sync
  DEPS sync_after_func sync_chan sync_cond sync_connection_pool sync_context sync_future sync_group
    sync_mutex sync_once sync_parallel sync_rw_mutex sync_select sync_semaphore sync_signal_scope
    sync_signal_watcher sync_timer sync_wait_group)

weft_declare_library(sync_timer
  SOURCES sync/timer.cc
  HEADERS sync/timer.h
  DEPS sync_chan base base_time scheduler)

weft_declare_library(sync_wait_group
  SOURCES sync/wait_group.cc
  HEADERS sync/wait_group.h
  DEPS sync_context sync_lock_internals base scheduler absl::status)

weft_declare_library(syscall_call_interceptor
  SOURCES syscall/call_interceptor.cc
  HEADERS syscall/call_interceptor.h
  DEPS base)

weft_declare_library(syscall_errno
  HEADERS syscall/include/errno.h
  INCLUDES syscall/include)

weft_declare_library(syscall_libc_wrappers
  ALWAYS_LINK
  SOURCES syscall/activate_wrappers.cc syscall/loaded_object.cc syscall/wrap_blocking.cc
    syscall/wrap_locks.cc syscall/wrap_sigaction.cc syscall/wrap_static_initializers.cc
    syscall/wrap_thread_state.cc syscall/wrapper.cc
  HEADERS syscall/loaded_object.h syscall/wrapper.h
  COMPILE_OPTIONS -Wp,-U_FORTIFY_SOURCE
  LINK_OPTIONS -ldl
    -Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort
  DEPS syscall_call_interceptor syscall base base_signal_chain absl::cleanup absl::function_ref)

weft_declare_library(syscall_static_wrapper_objects
  ALWAYS_LINK
  SOURCES syscall/activate_wrappers.cc syscall/loaded_object.cc syscall/wrap_blocking.cc
    syscall/wrap_locks.cc syscall/wrap_sigaction.cc syscall/wrap_static_initializers.cc
    syscall/wrap_thread_state.cc syscall/wrapper.cc
  HEADERS syscall/loaded_object.h syscall/wrapper.h
  COMPILE_OPTIONS -Wp,-U_FORTIFY_SOURCE -fno-lto -DWEFT_STATIC_WRAPPERS
  DEPS syscall_call_interceptor syscall base base_signal_chain absl::cleanup absl::function_ref)

weft_declare_library(syscall_static_wrappers
  LINK_OPTIONS -Wl,--wrap=__cxa_guard_abort -Wl,--wrap=__cxa_guard_acquire
    -Wl,--wrap=__cxa_guard_release -Wl,--wrap=__poll_chk -Wl,--wrap=__ppoll_chk
    -Wl,--wrap=__read_chk -Wl,--wrap=__recv_chk -Wl,--wrap=__recvfrom_chk -Wl,--wrap=__sysv_signal
    -Wl,--wrap=accept -Wl,--wrap=accept4 -Wl,--wrap=clock_nanosleep -Wl,--wrap=connect
    -Wl,--wrap=dl_iterate_phdr -Wl,--wrap=epoll_pwait -Wl,--wrap=epoll_pwait2 -Wl,--wrap=epoll_wait
    -Wl,--wrap=exit -Wl,--wrap=flockfile -Wl,--wrap=fopencookie -Wl,--wrap=ftrylockfile
    -Wl,--wrap=funlockfile -Wl,--wrap=getrandom -Wl,--wrap=msgrcv -Wl,--wrap=msgsnd
    -Wl,--wrap=mtx_lock -Wl,--wrap=mtx_timedlock -Wl,--wrap=mtx_trylock -Wl,--wrap=mtx_unlock
    -Wl,--wrap=nanosleep -Wl,--wrap=pause -Wl,--wrap=poll -Wl,--wrap=ppoll -Wl,--wrap=preadv2
    -Wl,--wrap=preadv64v2 -Wl,--wrap=pselect -Wl,--wrap=pthread_getattr_np
    -Wl,--wrap=pthread_mutex_clocklock -Wl,--wrap=pthread_mutex_lock
    -Wl,--wrap=pthread_mutex_timedlock -Wl,--wrap=pthread_mutex_trylock
    -Wl,--wrap=pthread_mutex_unlock -Wl,--wrap=pthread_once -Wl,--wrap=pthread_rwlock_clockrdlock
    -Wl,--wrap=pthread_rwlock_clockwrlock -Wl,--wrap=pthread_rwlock_rdlock
    -Wl,--wrap=pthread_rwlock_timedrdlock -Wl,--wrap=pthread_rwlock_timedwrlock
    -Wl,--wrap=pthread_rwlock_tryrdlock -Wl,--wrap=pthread_rwlock_trywrlock
    -Wl,--wrap=pthread_rwlock_unlock -Wl,--wrap=pthread_rwlock_wrlock -Wl,--wrap=pthread_sigmask
    -Wl,--wrap=pthread_spin_lock -Wl,--wrap=pthread_spin_trylock -Wl,--wrap=pthread_spin_unlock
    -Wl,--wrap=pwritev2 -Wl,--wrap=pwritev64v2 -Wl,--wrap=read -Wl,--wrap=readv -Wl,--wrap=recv
    -Wl,--wrap=recvfrom -Wl,--wrap=recvmmsg -Wl,--wrap=recvmsg -Wl,--wrap=register_printf_specifier
    -Wl,--wrap=select -Wl,--wrap=sem_clockwait -Wl,--wrap=sem_timedwait -Wl,--wrap=sem_wait
    -Wl,--wrap=semop -Wl,--wrap=semtimedop -Wl,--wrap=send -Wl,--wrap=sendfile
    -Wl,--wrap=sendfile64 -Wl,--wrap=sendmmsg -Wl,--wrap=sendmsg -Wl,--wrap=sendto
    -Wl,--wrap=sigaction -Wl,--wrap=sigaltstack -Wl,--wrap=siginterrupt -Wl,--wrap=signal
    -Wl,--wrap=sigprocmask -Wl,--wrap=sigsuspend -Wl,--wrap=sigtimedwait -Wl,--wrap=sigwaitinfo
    -Wl,--wrap=sleep -Wl,--wrap=splice -Wl,--wrap=tee -Wl,--wrap=thrd_sleep -Wl,--wrap=uselocale
    -Wl,--wrap=usleep -Wl,--wrap=vmsplice -Wl,--wrap=write -Wl,--wrap=writev
  DEPS syscall_static_wrapper_objects)

weft_declare_library(syscall
  SOURCES syscall/call.cc syscall/probe.cc syscall/thread_owned_state.cc
  HEADERS syscall/call.h syscall/handoff_policy.h syscall/lease.h syscall/probe.h
    syscall/thread_listeners.h syscall/thread_owned_state.h
  DEPS base absl::function_ref)

weft_declare_library(syscall_use_eager
  ALWAYS_LINK
  SOURCES syscall/eager_policy.cc
  DEPS syscall base)

weft_declare_library(syscall_use_lazy
  ALWAYS_LINK
  SOURCES syscall/lazy_policy.cc
  DEPS syscall base)

weft_declare_library(syscall_wrappers
  DEPS syscall_wrappers_for_link_mode)

weft_declare_library(syscall_wrappers_for_link_mode
  DEPS syscall_libc_wrappers
  STATIC_LINK_DEPS syscall_static_wrappers)

weft_declare_library(testing_fixture
  HEADERS testing/fixture.h
  DEPS testing_fixture_without_components components)

weft_declare_library(testing_fixture_without_components
  SOURCES testing/fixture.cc testing/internal/timeout.cc
  HEADERS testing/fixture.h testing/internal/timeout.h
  DEPS testing_thread_timer base base_environment base_time debug_dump scheduler absl::function_ref
    absl::strings GTest::gtest)

weft_declare_library(testing_simulate
  SOURCES testing/internal/crash_reporter.cc testing/internal/failure_collector.cc
    testing/internal/libc_call_checker.cc testing/internal/scheduling_strategy.cc
    testing/internal/simulation.cc testing/simulate.cc
  HEADERS testing/internal/crash_reporter.h testing/internal/failure_collector.h
    testing/internal/libc_call_checker.h testing/internal/scheduling_strategy.h
    testing/internal/simulation.h testing/internal/virtual_clock.h testing/simulate.h
    testing/simulation_options.h
  DEPS testing_thread_timer components base base_time debug preempt scheduler syscall
    absl::inlined_vector absl::function_ref absl::status absl::strings absl::time GTest::gtest)

weft_declare_library(testing
  DEPS testing_fixture testing_simulate)

weft_declare_library(testing_thread_timer
  HEADERS testing/internal/thread_timer.h
  LINK_OPTIONS -lrt
  DEPS base)

weft_declare_header(scheduler/policy/use_global_queue/weft/selected_queue_policy.h [[
#pragma once
#include "weft/scheduler/policy/global_queue.h"
#include "weft/scheduler/policy/queue_policy.h"
namespace weft {
using SelectedQueuePolicy = weft::GlobalQueuePolicy;
static_assert(QueuePolicy<SelectedQueuePolicy>,
              "weft::GlobalQueuePolicy is not a queue policy: it needs kName, kLocalCapacity, kRunNext, and "
              "Local and Shared queues with Push(Task*) and Pop(); see queue_policy.h");
}
]])

weft_declare_header(scheduler/policy/use_plain_go/weft/selected_queue_policy.h [[
#pragma once
#include "weft/scheduler/policy/plain_go.h"
#include "weft/scheduler/policy/queue_policy.h"
namespace weft {
using SelectedQueuePolicy = weft::PlainGoPolicy;
static_assert(QueuePolicy<SelectedQueuePolicy>,
              "weft::PlainGoPolicy is not a queue policy: it needs kName, kLocalCapacity, kRunNext, and "
              "Local and Shared queues with Push(Task*) and Pop(); see queue_policy.h");
}
]])

weft_declare_header(scheduler/policy/use_priority/weft/selected_queue_policy.h [[
#pragma once
#include "weft/scheduler/policy/priority.h"
#include "weft/scheduler/policy/queue_policy.h"
namespace weft {
using SelectedQueuePolicy = weft::PriorityPolicy;
static_assert(QueuePolicy<SelectedQueuePolicy>,
              "weft::PriorityPolicy is not a queue policy: it needs kName, kLocalCapacity, kRunNext, and "
              "Local and Shared queues with Push(Task*) and Pop(); see queue_policy.h");
}
]])

weft_declare_header(scheduler/policy/use_work_stealing/weft/selected_queue_policy.h [[
#pragma once
#include "weft/scheduler/policy/work_stealing.h"
#include "weft/scheduler/policy/queue_policy.h"
namespace weft {
using SelectedQueuePolicy = weft::WorkStealingPolicy;
static_assert(QueuePolicy<SelectedQueuePolicy>,
              "weft::WorkStealingPolicy is not a queue policy: it needs kName, kLocalCapacity, kRunNext, and "
              "Local and Shared queues with Push(Task*) and Pop(); see queue_policy.h");
}
]])
