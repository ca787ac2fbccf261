package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

func listenForSignals() (<-chan os.Signal, func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup it must stay ignored.
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals, func() { signal.Stop(signals) }
}

// watchSignals ends a.stopping at the first signal, and cancels the context that it
// returns at the second. A third, or one after release, kills the process.
func (a *app) watchSignals(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals, stopListening := a.listen()
	var running sync.WaitGroup
	running.Go(func() {
		defer stopListening()
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case sig := <-signals:
				if a.stopping.Err() == nil {
					a.stop()
					a.screen.note("Stopping once the calls in flight have finished. Ctrl-C again cuts them off.")
				} else if sig != syscall.SIGHUP { // A terminal that closes can send two.
					cancel()
				}
			}
		}
	})
	return ctx, func() {
		cancel()
		running.Wait()
	}
}
