package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// gracePeriod is how long a step in flight may go on once the process was told to end.
const gracePeriod = 3 * time.Second

var endSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// catchSignals delivers the signals that would end the process, until release
// is called. It leaves out those that were ignored at start, as under nohup.
func catchSignals() (signals <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 2)
	for _, s := range endSignals {
		if s == os.Interrupt || !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught, func() { signal.Stop(caught) }
}

// takeHangups makes SIGHUP no longer end the process, and delivers it. Call it before any other signal is caught.
func takeHangups() <-chan os.Signal {
	endSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// untilSignal returns a context that the next of those signals ends.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	signals, release := catchSignals()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() { release(); cancel() }
}

// splitSignals delivers each Ctrl-C, and returns a context that any other signal ends.
func splitSignals(parent context.Context) (_ context.Context, interrupts <-chan struct{}, release func()) {
	ctx, cancel := context.WithCancel(parent)
	signals, stop := catchSignals()
	pressed := make(chan struct{}, 2)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case s := <-signals:
				if s != os.Interrupt || len(pressed) == cap(pressed) {
					cancel()
				} else {
					pressed <- struct{}{}
				}
			}
		}
	}()
	return ctx, pressed, func() { stop(); cancel() }
}
