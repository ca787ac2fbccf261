package shared

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// errUnchanged stops the store from writing.
var errUnchanged = errors.New("harborkit: value unchanged")

// A Value is a T under one key. It is safe for concurrent use.
type Value[T any] struct {
	link  *Link
	key   string
	merge func(stored, local *T)
	gate  chan struct{} // one update at a time; not a mutex, so that waiting can be cancelled

	mu    sync.Mutex
	local *T   // the value as last seen
	ahead bool // local has changes that the store lacks

	pending []*edit[T] // those that wait for the store, all of which its next update makes
}

// An edit is a change on its way to the store.
type edit[T any] struct {
	change func(*T) bool
	stored chan struct{} // closed when the store has it
}

// NewValue returns a value that starts as the zero T. After an outage, merge
// adds to the stored value what happened to the local one; it must not keep
// references into local.
func NewValue[T any](link *Link, key string, merge func(stored, local *T)) *Value[T] {
	return &Value[T]{link: link, key: key, merge: merge, gate: make(chan struct{}, 1), local: new(T)}
}

// Peek shows read the value as last seen, without I/O.
func (v *Value[T]) Peek(read func(*T)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	read(v.local)
}

// Update applies change, which says whether its result is worth writing. It may
// run more than once, and the last run counts. Update fails only if ctx ends
// while it waits for the store.
func (v *Value[T]) Update(ctx context.Context, change func(*T) bool) error {
	if v.link != nil {
		bounded, cancel := halfOf(ctx, ctx, 0)
		defer cancel()
		if v.share(bounded, change) {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	v.updateLocal(change)
	return nil
}

// Write is [Value.Update] for a change that must be made even if ctx has ended.
func (v *Value[T]) Write(ctx context.Context, change func(*T)) {
	always := func(value *T) bool {
		change(value)
		return true
	}
	if v.link != nil {
		detached, abandon := context.WithCancel(context.WithoutCancel(ctx))
		defer abandon()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, abandon) })()
		bounded, cancel := halfOf(ctx, detached, writeGrace)
		defer cancel()
		if v.share(bounded, always) {
			return
		}
	}
	v.updateLocal(always)
}

// halfOf limits parent to half of the time that caller has left, so that the
// caller can still go on without the store, but to no less than least.
func halfOf(caller, parent context.Context, least time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := caller.Deadline(); ok {
		return context.WithTimeout(parent, max(least, time.Until(deadline)/2))
	}
	return parent, func() {}
}

// share applies change in the store, unless ctx ends first, and reports whether it did.
func (v *Value[T]) share(ctx context.Context, change func(*T) bool) bool {
	e := &edit[T]{change: change, stored: make(chan struct{})}
	v.mu.Lock()
	v.pending = append(v.pending, e)
	v.mu.Unlock()
	select {
	case <-e.stored:
	case <-ctx.Done():
	case v.gate <- struct{}{}:
		if v.link.usable() {
			v.flush(ctx)
		}
		defer func() { <-v.gate }()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.Index(v.pending, e)
	if i >= 0 {
		v.pending = slices.Delete(v.pending, i, i+1)
	}
	return i < 0
}

// flush makes all pending edits in one update of the store.
func (v *Value[T]) flush(ctx context.Context) {
	next, made, o := v.updateStored(ctx)
	if next != nil {
		v.mu.Lock()
		v.local, v.ahead = next, false
		v.pending = slices.DeleteFunc(v.pending, func(e *edit[T]) bool { return made[e] })
		v.mu.Unlock()
		for e := range made {
			close(e.stored)
		}
	}
	// A store is not at fault for a caller that left, or gave it no time.
	excused := errors.Is(ctx.Err(), context.Canceled) || ctx.Err() != nil && o.took < fairChance
	if o.failure == nil || !excused {
		v.link.record(o)
	}
}

func (v *Value[T]) updateLocal(change func(*T) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ahead = change(v.local) || v.ahead
}

// updateStored returns the new value if the store now holds it, and the edits that went into it.
func (v *Value[T]) updateStored(ctx context.Context) (next *T, made map[*edit[T]]bool, o outcome) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start, declined := time.Now(), false
	var last []byte
	err := v.link.store.Update(ctx, v.key, ttl, func(old []byte) ([]byte, error) {
		if last != nil && !bytes.Equal(old, last) {
			o.lostRaces++
		}
		last = bytes.Clone(old)
		v.mu.Lock()
		defer v.mu.Unlock()
		var changed bool
		if next, changed, o.fault = v.reconcile(old); next != nil {
			made = make(map[*edit[T]]bool, len(v.pending))
			for _, e := range v.pending {
				made[e], changed = true, e.change(next) || changed
			}
		}
		declined = next == nil || !changed
		if declined {
			return nil, errUnchanged
		}
		return encode(next)
	})
	if o.took = time.Since(start); err != nil && !declined {
		next, o.failure = nil, err
	}
	return next, made, o
}

// reconcile returns the value to go on from, or nil if the stored one must be
// left alone, and whether it differs from what is stored.
func (v *Value[T]) reconcile(old []byte) (value *T, repaired bool, fault error) {
	if old != nil {
		if value, fault = decode[T](old); errors.Is(fault, errNewer) {
			return nil, false, fault
		}
	}
	if value == nil { // Lost or damaged: this client's copy is the best there is.
		data, err := encode(v.local)
		if err == nil {
			value, err = decode[T](data)
		}
		return value, v.ahead || fault != nil, errors.Join(fault, err)
	}
	if v.ahead {
		v.merge(value, v.local)
	}
	return value, v.ahead, nil
}
