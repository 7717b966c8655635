package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const calibrationIterations = 50_000

// A fixed amount of computation, which takes longer if its goroutine is preempted.
type cpuWork struct{ calibrationTime time.Duration }

//go:noinline
func iterate(count int64) {
	state := uint64(1)
	for range count {
		state = state*6364136223846793005 + 1
	}
	if state == 0 {
		log.Fatal("the generator's state is 0")
	}
}

func newCPUWork() cpuWork {
	work := cpuWork{math.MaxInt64}
	for range 200 {
		start := time.Now()
		iterate(calibrationIterations)
		work.calibrationTime = min(work.calibrationTime, time.Since(start))
	}
	return work
}

func (work cpuWork) run(cpuTime time.Duration) {
	iterate(int64(cpuTime) * calibrationIterations / int64(work.calibrationTime))
}

// The jobs and the measurement both end after this time. In Go one sample can take minutes.
const maxLoadTime = 4 * time.Second

// Runs body while jobCount goroutines each compute for cpuTime.
func runBesideJobs(jobCount int, cpuTime time.Duration, body func(endTime time.Time) float64) float64 {
	work := newCPUWork()
	endTime := time.Now().Add(maxLoadTime)
	var stop atomic.Bool
	var jobs sync.WaitGroup
	for range jobCount {
		jobs.Go(func() {
			for done := time.Duration(0); done < cpuTime; done += time.Millisecond {
				if stop.Load() || time.Now().After(endTime) {
					return
				}
				work.run(time.Millisecond)
			}
		})
	}
	defer jobs.Wait()
	defer stop.Store(true)
	return body(endTime)
}

// Returns a percentile of the time, in microseconds, by which wait exceeds expected.
func measureDelay(n int, endTime time.Time, expected time.Duration, percent int, wait func()) float64 {
	// The jobs may already have delayed the caller until their end.
	if !time.Now().Before(endTime) {
		return getPercentileMicros([]time.Duration{maxLoadTime}, percent)
	}
	var delays []time.Duration
	for len(delays) == 0 || len(delays) < n && time.Now().Before(endTime) {
		start := time.Now()
		wait()
		delays = append(delays, time.Since(start)-expected)
	}
	return getPercentileMicros(delays, percent)
}

// 100 senders pass strings to 100 receivers through one channel. Returns nanoseconds per message.
func runStringChannel(n int) float64 {
	const goroutinesPerSide = 100
	channel := make(chan string, 64)
	var totalSize atomic.Int64
	var senders, receivers sync.WaitGroup
	start := time.Now()
	for range goroutinesPerSide {
		senders.Go(func() {
			for range n / goroutinesPerSide {
				channel <- "xxxxxxxxxxxx"
			}
		})
		receivers.Go(func() {
			size := 0
			for message := range channel {
				size += len(message)
			}
			totalSize.Add(int64(size))
		})
	}
	senders.Wait()
	close(channel)
	receivers.Wait()
	checkResult(int(totalSize.Load()), n/goroutinesPerSide*goroutinesPerSide*12)
	return getNanosPerOperation(start, n)
}

// Returns the 99th percentile of the delay of a 5 ms sleep beside 5,000 jobs of 50 ms.
func runSleepBesideJobs(n int) float64 {
	return runBesideJobs(5_000, 50*time.Millisecond, func(endTime time.Time) float64 {
		return measureDelay(n, endTime, 5*time.Millisecond, 99, func() { time.Sleep(5 * time.Millisecond) })
	})
}

// Returns the median delay after a 2 ms blocking call beside 100 busy loops.
func runCallBesideLoops(n int) float64 {
	return runBesideJobs(100, time.Hour, func(endTime time.Time) float64 {
		time.Sleep(100 * time.Millisecond)
		return measureDelay(n, endTime, 2*time.Millisecond, 50, func() {
			timeout := syscall.NsecToTimespec(2e6)
			for syscall.Nanosleep(&timeout, &timeout) == syscall.EINTR {
			}
		})
	})
}

// Returns the 99th percentile of the delay of a read with a 10 ms deadline beside jobs of 20 ms.
func runDeadlineBesideJobs(n int) float64 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client := must(net.Dial("tcp", listener.Addr().String()))
	return runBesideJobs(5_000, 20*time.Millisecond, func(endTime time.Time) float64 {
		return measureDelay(n, endTime, 10*time.Millisecond, 99, func() {
			client.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
			if _, err := client.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
				log.Fatalf("the read ended with %v, not with its deadline", err)
			}
		})
	})
}

// Returns microseconds per job of about 20 ms, while another goroutine wakes every 5 ms.
func runJobsBesideSleeper(n int) float64 {
	var remainingCount atomic.Int64
	remainingCount.Store(int64(n))
	start := time.Now()
	for range n {
		go func() {
			iterate(10_000_000)
			remainingCount.Add(-1)
		}()
	}
	for remainingCount.Load() != 0 {
		time.Sleep(5 * time.Millisecond)
	}
	return getNanosPerOperation(start, n) / 1e3
}

// Returns the process's thread count while n handlers alternate between a sleep and 3 ms of work.
func countHandlerThreads(n int) float64 {
	work := newCPUWork()
	var stop atomic.Bool
	var handlers sync.WaitGroup
	for i := range n {
		handlers.Go(func() {
			for !stop.Load() {
				time.Sleep(time.Duration(1+i*7%300) * time.Millisecond)
				work.run(3 * time.Millisecond)
			}
		})
	}
	defer handlers.Wait()
	defer stop.Store(true)
	time.Sleep(2 * time.Second)
	return float64(len(must(os.ReadDir("/proc/self/task"))))
}

// Returns the largest run count among n yielding goroutines, as a percentage of the mean.
func measureYieldImbalance(n int) float64 {
	const meanRunCount = 20
	work := newCPUWork()
	runCounts := make([]int, n)
	var total atomic.Int64
	var wg sync.WaitGroup
	for i := range runCounts {
		wg.Go(func() {
			for ; total.Add(1) <= int64(n*meanRunCount); runtime.Gosched() {
				work.run(10 * time.Microsecond)
				runCounts[i]++
			}
		})
	}
	wg.Wait()
	return 100 * float64(slices.Max(runCounts)) / meanRunCount
}

// The server for load_generator.cc. It prints its address, and serves until standard input ends.
// Each request is one byte, which gives its CPU time in units of 100 us.
func serve(int) float64 {
	work := newCPUWork()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go func() {
		for {
			connection := must(listener.Accept())
			go func() {
				defer connection.Close()
				for request := make([]byte, 1); ; connection.Write(request) {
					if _, err := connection.Read(request); err != nil {
						return
					}
					work.run(time.Duration(request[0]) * 100 * time.Microsecond)
				}
			}()
		}
	}()
	must(io.ReadAll(os.Stdin))
	return 0
}
