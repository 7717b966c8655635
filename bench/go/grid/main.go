// Command grid is the Go equivalent of ../../grid.cc.
package main

import (
	"flag"
	"fmt"
	"log"
	"runtime"
	"sync"
	"time"
)

var procs = flag.Int("procs", 0, "number of Ps; 0 selects the default")

type benchmarkCase struct {
	senderCount, receiverCount, capacity, depth, messageCount int
}

//go:noinline
func callAtDepth(depth int, body func()) {
	if depth == 0 {
		body()
	} else {
		callAtDepth(depth-1, body)
	}
}

// The loops are in send and receive, so that no indirect call is made for each message.
func measureCase[T any](c benchmarkCase, send func(chan T, int), receive func(chan T) int) float64 {
	messages := make(chan T, c.capacity)
	countPerSender := c.messageCount / c.senderCount
	weights := make(chan int, c.receiverCount)
	start := make(chan bool)
	var started, senders, receivers sync.WaitGroup
	startGoroutines := func(group *sync.WaitGroup, count int, body func()) {
		started.Add(count)
		for range count {
			group.Go(func() {
				started.Done()
				<-start
				callAtDepth(c.depth, body)
			})
		}
	}
	startGoroutines(&senders, c.senderCount, func() { send(messages, countPerSender) })
	startGoroutines(&receivers, c.receiverCount, func() { weights <- receive(messages) })
	started.Wait()

	startTime := time.Now()
	close(start)
	senders.Wait()
	close(messages)
	totalWeight := 0
	for range c.receiverCount {
		totalWeight += <-weights
	}
	elapsed := time.Since(startTime)
	receivers.Wait()
	if expected := countPerSender * c.senderCount; totalWeight != expected {
		log.Fatalf("the total weight is %d, not %d", totalWeight, expected)
	}
	return float64(elapsed) / float64(totalWeight)
}

func sendCopies[T any](message T) func(chan T, int) {
	return func(messages chan T, count int) {
		for range count {
			messages <- message
		}
	}
}

func sendPointers(messages chan *int, count int) {
	for range count {
		messages <- new(1)
	}
}

func receiveIntegers(messages chan int) (weight int) {
	for message := range messages {
		weight += message
	}
	return
}

func receiveStructs[T [2]int | [128]int](messages chan T) (weight int) {
	for message := range messages {
		weight += message[0]
	}
	return
}

func receiveStrings(messages chan string) (weight int) {
	for message := range messages {
		weight += len(message)
	}
	return
}

func receivePointers(messages chan *int) (weight int) {
	for message := range messages {
		weight += *message
	}
	return
}

var measurements = map[string]func(benchmarkCase) float64{
	"integer":  func(c benchmarkCase) float64 { return measureCase(c, sendCopies(1), receiveIntegers) },
	"16_bytes": func(c benchmarkCase) float64 { return measureCase(c, sendCopies([2]int{1}), receiveStructs) },
	"string":   func(c benchmarkCase) float64 { return measureCase(c, sendCopies("x"), receiveStrings) },
	"pointer":  func(c benchmarkCase) float64 { return measureCase(c, sendPointers, receivePointers) },
	"1_kib":    func(c benchmarkCase) float64 { return measureCase(c, sendCopies([128]int{1}), receiveStructs) },
}

func main() {
	flag.Parse()
	runtime.GOMAXPROCS(*procs)
	for {
		var messageType string
		var c benchmarkCase
		_, err := fmt.Scan(&messageType, &c.senderCount, &c.receiverCount, &c.capacity, &c.depth, &c.messageCount)
		if err != nil {
			return
		}
		measure, ok := measurements[messageType]
		if !ok {
			log.Fatalf("unknown message type %q", messageType)
		}
		fmt.Printf("%.2f\n", measure(c))
	}
}
