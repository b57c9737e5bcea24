// Blocks a thread in a system call, and prints for how many milliseconds.
package main

import (
	"fmt"
	"syscall"
	"time"
)

//go:noinline
func askBackend() {
	_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 20000000}, nil)
}

func main() {
	start := time.Now()
	for i := 0; i < 20; i++ {
		askBackend()
	}
	fmt.Println(time.Since(start).Milliseconds())
}
