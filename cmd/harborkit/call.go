package main

import (
	"context"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/callctx"
)

// call runs work that is not a job, such as one call or a listing. It reports long
// waits, and the first Ctrl-C ends a wait but lets a request in flight finish.
func (a *app) call(ctx context.Context, work func(context.Context) error) error {
	ctx, release := a.watchSignals(ctx)
	defer release()
	hide := a.meter.show(0)
	defer hide()
	ctx, done := callctx.WithStop(ctx, a.stopping, func() bool { return false })
	defer done()

	ctx = callctx.WithHooks(ctx, callctx.Hooks{Wait: func(w callctx.Wait) {
		a.meter.update(bulk.Progress{WaitReason: harborkit.WaitReason(w.Reason), WaitUntil: time.Now().Add(w.Duration)})
	}})
	if err := work(ctx); err != nil {
		return workError{err}
	}
	return nil
}
