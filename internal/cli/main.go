// Package cli holds the commands of rtk-inject. Each one reads its flags, makes
// one call into a library, and prints the result.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// Main runs this process's command line and returns its exit code. The first
// interrupt lets the command clean up, and a second one ends it at once.
func Main() int {
	// While every thread is compressing or scanning, Go looks for replies from the
	// network only every 10 to 20 ms. A spare thread sees them at once.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)

	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(errInterrupted)
	}()
	return Execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// collectEarly sets the garbage collector's percentage, unless the user has set GOGC. Much
// of the heap is the rtk executable itself, and with Go's default of 100, as much garbage
// again would build up before each collection.
func collectEarly(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
