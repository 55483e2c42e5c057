// A Go program with a known call tree. Its arguments are a scene, and how many milliseconds of CPU time to use.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64
var kept [][]*int

func mix(value uint64, round uint64) uint64 { return (value*31 + round) ^ value>>7 }

//go:noinline
func spin(rounds uint64) {
	value := sink
	for round := uint64(0); round < rounds; round++ {
		value = mix(value, round)
	}
	sink = value
}

func inlined(rounds uint64) {
	spin(rounds)
}

//go:noinline
func heavy() {
	inlined(3_000_000) // The line of inlined.
}

//go:noinline
func light() {
	spin(1_000_000)
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

// churn keeps the collector, the scheduler and the code that grows stacks busy.
//
//go:noinline
func churn() {
	done := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			runtime.Gosched()
			done <- descend(100)
		}()
	}
	for worker := 0; worker < 8; worker++ {
		kept = append(kept[len(kept)/2000:], make([]*int, <-done))
	}
}

//go:noinline
func clock() {
	for round := 0; round < 10_000; round++ {
		sink += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func interrupt() {
	for round := 0; round < 100; round++ {
		_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

// scenes gets one more from gophers_cgo.go.
var scenes = map[string]func(){
	"split":     func() { heavy(); light() },
	"churn":     churn,
	"clock":     clock,
	"interrupt": interrupt,
}

func used() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	limit, _ := strconv.Atoi(os.Args[2])
	for used() < time.Duration(limit)*time.Millisecond {
		scenes[os.Args[1]]()
	}
}
