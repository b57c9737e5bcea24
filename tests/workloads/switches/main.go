// Keeps Go changing stacks, in the way that the first argument names, for the seconds in the second.
package main

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

var state uint64
var kept []byte
var modes = map[string]func(){"system": allocate, "growth": grow, "signals": raise, "clock": readClock}

func mix(value uint64) uint64 {
	return value*6364136223846793005 + value>>7 // line: mix
}

//go:noinline
func stir(rounds uint64) {
	for round := uint64(0); round < rounds; round++ {
		state = mix(state ^ round) // line: stir
	}
}

//go:noinline
func allocate() { kept = make([]byte, 40000) }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(1500) }()
	<-done
}

//go:noinline
func raise() { syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGUSR1) }

//go:noinline
func readClock() { state += uint64(time.Now().UnixNano()) }

func main() {
	signal.Notify(make(chan os.Signal), syscall.SIGUSR1)
	modes["stir"] = func() { stir(100000) }
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	work := modes[os.Args[1]]
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		for i := 0; i < 10; i++ {
			work()
		}
	}
}
