// The Go equivalents of the benchmarks in ../../calls. ../../compare_calls runs both.
package calls

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"time"
)

// distributeOperations divides b.N operations among callerCount goroutines.
func distributeOperations(b *testing.B, callerCount int, work func(callerIndex, operationCount int)) {
	var group sync.WaitGroup
	for i := range callerCount {
		group.Go(func() { work(i, b.N/callerCount) })
	}
	group.Wait()
}

func runSpawn[T any](b *testing.B) {
	var group sync.WaitGroup
	for range b.N {
		var payload T
		group.Go(func() { runtime.KeepAlive(&payload) })
	}
	group.Wait()
}

func BenchmarkSpawn(b *testing.B)            { runSpawn[[8]byte](b) }
func BenchmarkSpawn1KiBClosure(b *testing.B) { runSpawn[[1024]byte](b) }

// The standard library has no errgroup, so runGroup does errgroup's work for each call.
func runGroup(b *testing.B, semaphore chan struct{}) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	work := func(context.Context) error { return nil }
	var running sync.WaitGroup
	for range b.N {
		if semaphore != nil {
			semaphore <- struct{}{}
		}
		running.Go(func() {
			if err := work(ctx); err != nil {
				cancel(err)
			}
			if semaphore != nil {
				<-semaphore
			}
		})
	}
	running.Wait()
}

func BenchmarkGroup(b *testing.B)     { runGroup(b, nil) }
func BenchmarkGroupOf16(b *testing.B) { runGroup(b, make(chan struct{}, 16)) }

func BenchmarkAsync(b *testing.B) {
	for i := range b.N {
		result := make(chan int, 1)
		go func() { result <- i }()
		<-result
	}
}

func BenchmarkYield(b *testing.B) {
	distributeOperations(b, 100, func(_, operationCount int) {
		for range operationCount {
			runtime.Gosched()
		}
	})
}

func BenchmarkSleep(b *testing.B) {
	distributeOperations(b, 100, func(_, operationCount int) {
		for range operationCount {
			time.Sleep(1)
		}
	})
}

func BenchmarkThreadPin(b *testing.B) {
	for range b.N {
		runtime.LockOSThread()
		runtime.UnlockOSThread()
	}
}

func runPingPong[T any](b *testing.B, pinned bool) {
	requests, replies := make(chan T), make(chan T)
	defer close(requests)
	go func() {
		if pinned {
			runtime.LockOSThread()
		}
		for value := range requests {
			replies <- value
		}
	}()
	var value T
	for range b.N {
		requests <- value
		value = <-replies
	}
}

func BenchmarkPinnedPingPong(b *testing.B) { runPingPong[int](b, true) }
func BenchmarkPingPong(b *testing.B)       { runPingPong[int](b, false) }
func BenchmarkPingPongString(b *testing.B) { runPingPong[string](b, false) }
func BenchmarkPingPong1KiB(b *testing.B)   { runPingPong[[1024]byte](b, false) }

func BenchmarkPingPongWithContext(b *testing.B) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	requests, replies := make(chan int), make(chan int)
	defer close(requests)
	go func() {
		for value := range requests {
			replies <- value
		}
	}()
	for range b.N {
		select {
		case requests <- 1:
		case <-ctx.Done():
		}
		select {
		case <-replies:
		case <-ctx.Done():
		}
	}
}

func runStream[T any](b *testing.B) {
	values, drained := make(chan T, 128), make(chan T)
	go func() {
		var last T
		for last = range values {
		}
		drained <- last
	}()
	var value T
	for range b.N {
		values <- value
	}
	close(values)
	<-drained
}

func BenchmarkStream(b *testing.B)       { runStream[int](b) }
func BenchmarkStreamString(b *testing.B) { runStream[string](b) }
func BenchmarkStream1KiB(b *testing.B)   { runStream[[1024]byte](b) }

func selectAmongCases(b *testing.B, count int, parks bool) {
	chans, cases := make([]chan int, count), make([]reflect.SelectCase, count)
	for i := range chans {
		chans[i] = make(chan int, 1)
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(chans[i])}
	}
	requests := make(chan int, 1)
	defer close(requests)
	go func() {
		for index := range requests {
			chans[index] <- 1
		}
	}()
	for i := range b.N {
		if parks {
			requests <- i % count
		} else {
			chans[i%count] <- 1
		}
		if count == 2 {
			select {
			case <-chans[0]:
			case <-chans[1]:
			}
		} else {
			reflect.Select(cases)
		}
	}
}

func BenchmarkSelectOf2(b *testing.B)           { selectAmongCases(b, 2, false) }
func BenchmarkSelectOf10(b *testing.B)          { selectAmongCases(b, 10, false) }
func BenchmarkSelectOf100(b *testing.B)         { selectAmongCases(b, 100, false) }
func BenchmarkSelectOf1000(b *testing.B)        { selectAmongCases(b, 1000, false) }
func BenchmarkSelectWaitingOf2(b *testing.B)    { selectAmongCases(b, 2, true) }
func BenchmarkSelectWaitingOf10(b *testing.B)   { selectAmongCases(b, 10, true) }
func BenchmarkSelectWaitingOf100(b *testing.B)  { selectAmongCases(b, 100, true) }
func BenchmarkSelectWaitingOf1000(b *testing.B) { selectAmongCases(b, 1000, true) }

func BenchmarkSelectDefault(b *testing.B) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	idle := make(chan int)
	for range b.N {
		select {
		case <-idle:
		case <-ctx.Done():
		default:
		}
	}
}

func startAndStopTimers(b *testing.B, start func(time.Duration) *time.Timer) {
	timers := make([]*time.Timer, 1_000_000)
	for b.Loop() {
		for i := range timers {
			timers[i] = start(time.Hour + time.Duration(i*7919%3600)*time.Second)
		}
		for _, timer := range timers {
			timer.Stop()
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(timers)), "ns/op")
}

func BenchmarkAMillionTimers(b *testing.B) { startAndStopTimers(b, time.NewTimer) }
func BenchmarkAMillionAfterFuncs(b *testing.B) {
	startAndStopTimers(b, func(delay time.Duration) *time.Timer { return time.AfterFunc(delay, func() {}) })
}

func BenchmarkResetATimer(b *testing.B) {
	timer := time.NewTimer(time.Hour)
	for range b.N {
		timer.Reset(time.Hour)
	}
}

func mutexLock(b *testing.B, callerCount int) {
	var mutex sync.Mutex
	counter := 0
	distributeOperations(b, callerCount, func(_, operationCount int) {
		for range operationCount {
			mutex.Lock()
			counter++
			mutex.Unlock()
		}
	})
}

func BenchmarkMutexAlone(b *testing.B) { mutexLock(b, 1) }
func BenchmarkMutex(b *testing.B)      { mutexLock(b, 100) }

func rwMutexLock(b *testing.B, writePercent int) {
	var mutex sync.RWMutex
	counter := 0
	distributeOperations(b, 100, func(_, operationCount int) {
		sum := 0
		for i := range operationCount {
			if i*writePercent%100 < writePercent {
				mutex.Lock()
				counter++
				mutex.Unlock()
			} else {
				mutex.RLock()
				sum += counter
				mutex.RUnlock()
			}
		}
		runtime.KeepAlive(sum)
	})
}

func BenchmarkRWMutexReads(b *testing.B)  { rwMutexLock(b, 0) }
func BenchmarkRWMutexMixed(b *testing.B)  { rwMutexLock(b, 10) }
func BenchmarkRWMutexWrites(b *testing.B) { rwMutexLock(b, 100) }

func BenchmarkSemaphore(b *testing.B) {
	semaphore := make(chan struct{}, 4)
	distributeOperations(b, 100, func(_, operationCount int) {
		for range operationCount {
			semaphore <- struct{}{}
			<-semaphore
		}
	})
}

func BenchmarkCond(b *testing.B) {
	var mutex sync.Mutex
	var conditions [100]sync.Cond
	for i := range conditions {
		conditions[i].L = &mutex
	}
	nextCaller := 0
	distributeOperations(b, len(conditions), func(callerIndex, operationCount int) {
		mutex.Lock()
		defer mutex.Unlock()
		for range operationCount {
			for nextCaller != callerIndex {
				conditions[callerIndex].Wait()
			}
			nextCaller = (callerIndex + 1) % len(conditions)
			conditions[nextCaller].Signal()
		}
	})
}

func BenchmarkOnce(b *testing.B) {
	var once sync.Once
	for range b.N {
		once.Do(func() {})
	}
}
