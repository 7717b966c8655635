// The scheduler's tuning constants, each with the reason for its value. None is a promise to users.

#ifndef WEFT_SCHEDULER_INTERNAL_TUNING_H_
#define WEFT_SCHEDULER_INTERNAL_TUNING_H_

#include <cstddef>
#include <cstdint>

#include "weft/base/clock.h"

namespace weft::internal {

// Context switches.

// The number of context switches between periodic checks, and of wake-ups between samples. A check
// or a sample costs a clock read and two switches; sysmon requests a check sooner if switches are
// slow. It is prime, so that it does not synchronize with a cycle of goroutines.
inline constexpr std::uint32_t kSwitchesPerCheck = 251;

// Maximum time that goroutines which wake each other through runnext may delay the local queue.
inline constexpr Nanos kMaxRunNextChain = 100 * kMicrosecond;

// Levels.

// While two sets of levels both have work, the more urgent gets this many times as much CPU time.
// Woken goroutines may need most of a server's CPU. A goroutine that polls with Yield is ready,
// and should not slow a batch goroutine by more than half.
inline constexpr int kPriorityTimeRatio = 16;
inline constexpr int kWokenTimeRatio = 8;
inline constexpr int kReadyTimeRatio = 1;

// Time that a goroutine may run while a more urgent one waits. A preemption costs about 20 us.
inline constexpr Nanos kMinRunTime = 500 * kMicrosecond;

// A thread that is asked to give up its processor has a time slice divided by this to do so. By
// default that is longer than a kernel tick at 250 Hz.
inline constexpr int kYieldTimeoutDivisor = 2;

// Bounds the credit and the debt of a level, and so the delay that either can cause.
inline constexpr Nanos kMaxChargedTime = 10 * kMillisecond;

// A goroutine that delays others of its level becomes batch after a time slice divided by this.
inline constexpr int kEarlyDemotionDivisor = 16;

// Each preempted goroutine occupies a thread. With this many more of them than processors, early
// demotion needs evidence; see monitor/early_demotion.h. At the maximum, trials take under 1% of
// the time of requests that need two slices.
inline constexpr int kUnconditionalDemotionCount = 3;
inline constexpr int kMinDemotionsPerTrial = 8;
inline constexpr int kMaxDemotionsPerTrial = 64;

// Above kPreemptedThreadSoftLimit preempted goroutines, a ready goroutine gets more than a time
// slice, so that it may finish: twice as much at first, and more for each kPreemptedThreadsPerStep.
inline constexpr int kPreemptedThreadSoftLimit = 64;
inline constexpr int kPreemptedThreadsPerStep = 16;
inline constexpr int kMaxSliceMultiplier = 16;

// Depth-first recursion. With these values its memory grows with the square root of its run time
// at worst, and an unrelated ready goroutine waits for a few milliseconds.

// Time for which each unstarted child lengthens the slice of a recursion, and the limit of the sum.
inline constexpr Nanos kSliceTimePerChild = 50 * kMicrosecond;
inline constexpr Nanos kMaxSliceTimeForChildren = 100 * kMillisecond;

// The oldest unstarted child runs out of order after this time, the next after twice this time, and
// so on.
inline constexpr Nanos kChildAgingInterval = 10 * kMillisecond;

// Run queues and spawning.

// Maximum number of goroutines that move between queues at once. It bounds the lock hold time.
inline constexpr std::uint32_t kMaxBatchSize = 128;

// How many goroutines ahead a processor prefetches. This many short goroutines finish in the time
// that a cache line takes to arrive from another CPU.
inline constexpr std::uint32_t kPrefetchDistance = 16;

// The number of goroutine ids that a processor reserves with one write to the shared counter.
inline constexpr std::uint32_t kGoroutineIdBlockSize = 1024;

// A goroutine that spawns a whole block of ids without a switch is preempted if the global queue
// is at least this long, so that its children run while their records are in the cache.
inline constexpr std::uint32_t kMaxSpawnBacklog = 1024;

// Work stealing.

// Approximate cost of moving a goroutine and its data to another CPU.
inline constexpr Nanos kMigrationCost = 4 * kMicrosecond;

// Time that a machine spins before it parks: about the cost of parking and unparking a thread.
inline constexpr Nanos kMaxSpinTime = 5 * kMigrationCost;

// Maximum time that a spinning machine waits before it steals.
inline constexpr Nanos kMaxStealDelay = 4 * kMigrationCost;

// Half-life of the backoff after an unprofitable steal. It is long compared with a bias cooldown,
// so that the steals which detect a changed workload cost little.
inline constexpr Nanos kStealBackoffHalfLife = 16 * kMillisecond;

// A thief steals without delay from a queue of at least this length.
inline constexpr std::uint32_t kImmediateStealLength = 64;

// A queue that will take this long to drain justifies waking another processor.
inline constexpr Nanos kMaxBacklogTime = 20 * kMicrosecond;

// After one long wait in a run queue, a goroutine's wake-ups also wake an idle processor until this
// many consecutive waits have been short.
inline constexpr std::uint8_t kMaxWakeIdleScore = 3;

// Minimum interval between the wake-ups that one processor times for Stats::scheduling_latency.
inline constexpr Nanos kLatencySampleInterval = 200 * kMicrosecond;

// Revoking a lock's bias interrupts every CPU. Multiplied by the processor count, this cooldown
// limits the whole process to 2,000 such interrupts a second.
inline constexpr Nanos kBiasCooldownPerProc = 500 * kMicrosecond;

// Timers.

// Timers closer together than this fire together; otherwise a dense stream would occupy a CPU.
inline constexpr Nanos kTimerCoalescingInterval = 50 * kMicrosecond;

// Maximum number of timers that fire under one acquisition of a heap's lock.
inline constexpr int kMaxTimersPerLock = 256;

// Threads.

// Creating a thread can wait for a lock that a preempted goroutine holds, so this many idle
// machines are created in advance.
inline constexpr int kSpareMachineCount = 2;

// An idle machine that is not a spare exits after this time. Bursts that recur more often than this
// reuse their threads.
inline constexpr Nanos kIdleThreadTimeout = 10 * kSecond;

// At the thread limit, woken goroutines may use this many more threads, after they have waited for
// kReserveThreadDelay. The last one runs only timer callbacks, which may unblock the others.
inline constexpr int kMaxReserveThreads = 2;
inline constexpr Nanos kReserveThreadDelay = 5 * kMillisecond;

// Delay before another attempt after pthread_create fails.
inline constexpr Nanos kThreadCreationRetryDelay = 10 * kMillisecond;

// Time that a plain thread spins before it sleeps: about the cost of a futex wait and wake.
inline constexpr Nanos kThreadSpinTime = 5 * kMicrosecond;

// A thread that is parked inside malloc blocks other threads, so the preemption signal is retried
// this many times to find the thread at a safepoint.
inline constexpr int kMaxSafepointRetries = 2;

// Under `ulimit -v` or `ulimit -d`, a new thread must leave this much address space for the stacks
// of the goroutines that would unblock the others. The first few threads are exempt.
inline constexpr std::size_t kThreadAddressSpaceHeadroom = 16 << 20;
inline constexpr std::size_t kThreadsExemptFromHeadroom = 8;

// The default processor count.

// Interval between reads of the affinity mask and the CPU quota, as in Go, and its maximum
// after changes that could not be applied.
inline constexpr Nanos kCpuLimitCheckInterval = kSecond;
inline constexpr Nanos kMaxCpuLimitCheckInterval = 60 * kSecond;

// Time that a change waits for the world to stop: two default periods of a CPU quota.
inline constexpr Nanos kDefaultProcsStopTimeout = 200 * kMillisecond;

// Sysmon.

// One tick costs about 10 us of CPU time, including its sleep. After a retake, more are likely, so
// the interval drops and then doubles up to the maximum.
inline constexpr Nanos kMinSysmonInterval = 25 * kMicrosecond;
inline constexpr Nanos kSysmonIntervalAfterPreemption = 200 * kMicrosecond;
inline constexpr Nanos kMaxSysmonInterval = kMillisecond;

// On a busy CPU, Linux delays a thread that wakes again before the others there have run as long as
// it did, by up to a kernel tick. Sysmon then sleeps for this many times the cost of its last tick.
inline constexpr Nanos kSysmonSleepFactor = 3;
inline constexpr Nanos kSysmonWakeupCost = 10 * kMicrosecond;

// The number of consecutive ticks with every processor idle after which sysmon sleeps.
inline constexpr int kIdleTicksBeforeSleep = 2;

// A blocked thread loses its processor after this time even if no work waits, so that sysmon can
// sleep.
inline constexpr Nanos kIdleRetakeDelay = 10 * kMillisecond;

// Processors poll descriptors when they run out of work. If none has for this long, sysmon polls.
inline constexpr Nanos kMaxPollInterval = 100 * kMicrosecond;

// At the thread limit, passing a processor between preempted threads leaves it idle for a moment,
// so a goroutine runs for this many slices.
inline constexpr int kSliceMultiplierAtThreadLimit = 10;

// Interval between the samples that decide whether to add or remove an extra processor.
inline constexpr Nanos kOversubscriptionSampleInterval = 2 * kMillisecond;

// With handoffs closer together than this, threads spend more time waking each other than in calls.
inline constexpr Nanos kDenseHandoffInterval = 50 * kMicrosecond;

// Time without a free thread before sysmon runs thread-locked goroutines out of order. It is longer
// than an unobstructed pthread_create.
inline constexpr Nanos kThreadShortageDelay = kMillisecond;

// A search of the run queues is followed by a pause of this many times its duration.
inline constexpr Nanos kQueueScanDelayFactor = 4;

// Stack limits.

// The defaults for GoOptions::pin_thread and the main goroutine, which stand in for threads, and
// for GoOptions::private_stack, which exists to save memory, including page tables.
inline constexpr std::size_t kThreadStackLimit = 8 << 20;
inline constexpr std::size_t kDefaultPrivateStackLimit = 256 << 10;

// If stacks need arming, a cached stack uses two mappings. Processors after this many get small
// caches, so that the caches of 1,024 stay within half of the default vm.max_map_count.
inline constexpr int kProcsWithFullArmedCache = 128;
inline constexpr std::uint32_t kSmallStackCacheCapacity = 8;

// Stack reclamation.

inline constexpr Nanos kScavengerInterval = 250 * kMillisecond;

// A stack is shrunk or packed once its goroutine has waited this long, measured from when the
// scavenger first sees the wait. A wait that recurs every second therefore never qualifies.
inline constexpr Nanos kLongWaitThreshold = kSecond;

// Examining a goroutine record takes under 10 ns. This delay for each record limits scanning to 2%
// of one CPU.
inline constexpr Nanos kScanDelayPerRecord = 400;

// Stacks in short waits are shrunk at this interval. That costs a microsecond for each, so with
// many goroutines the same 2% limit lengthens the interval.
inline constexpr Nanos kFullScanInterval = 5 * kSecond;
inline constexpr Nanos kFullScanDelayPerRecord = 50 * kMicrosecond;

// A free stack loses all but one page at the first trim, and that page at the second.
inline constexpr Nanos kStackTrimInterval = kSecond;

// Trimming sorts a pool's idle records, so it waits for this many more than it last left behind.
inline constexpr std::size_t kMinRecordsPerTrim = 1024;

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TUNING_H_
