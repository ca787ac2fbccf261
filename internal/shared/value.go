package shared

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// errUnchanged stops the store from writing.
var errUnchanged = errors.New("harborkit: value unchanged")

// A Value is a T under one key. It is safe for concurrent use.
type Value[T any] struct {
	link  *Link
	key   string
	merge func(stored, local *T)
	// One update of the store runs at a time. It makes all the edits that are pending by then.
	updating *semaphore.Weighted

	mu       sync.Mutex
	local    *T         // the value as last seen
	unsynced bool       // local has changes that the store lacks
	pending  []*edit[T] // the edits that wait for the store
}

// An edit is a change on its way to the store.
type edit[T any] struct {
	change   func(*T) bool
	onStored func() // ends its caller's wait
}

// NewValue returns a value that starts as the zero T. After an outage, merge
// adds to the stored value what happened to the local one; it must not keep
// references into local.
func NewValue[T any](link *Link, key string, merge func(stored, local *T)) *Value[T] {
	return &Value[T]{link: link, key: key, merge: merge, updating: semaphore.NewWeighted(1), local: new(T)}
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
		bounded, cancel := withHalfTheTime(ctx, ctx, 0)
		defer cancel()
		stored := v.tryStore(bounded, change)
		if stored {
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
		// The store gets a little time past the end of ctx.
		detached, abandon := context.WithCancel(context.WithoutCancel(ctx))
		defer abandon()
		unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, abandon) })
		defer unwatch()
		bounded, cancel := withHalfTheTime(detached, ctx, writeGrace)
		defer cancel()
		stored := v.tryStore(bounded, always)
		if stored {
			return
		}
	}
	v.updateLocal(always)
}

// withHalfTheTime limits parent to half of the time that caller has left, so that the
// caller can still go on without the store, but to no less than least.
func withHalfTheTime(parent, caller context.Context, least time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := caller.Deadline(); ok {
		return context.WithTimeout(parent, max(least, time.Until(deadline)/2))
	}
	return parent, func() {}
}

func (v *Value[T]) updateLocal(change func(*T) bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed := change(v.local)
	v.unsynced = v.unsynced || changed
}

// tryStore applies change in the store, unless that fails or ctx ends first, and reports whether it did.
func (v *Value[T]) tryStore(ctx context.Context, change func(*T) bool) (stored bool) {
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	e := &edit[T]{change: change, onStored: stopWaiting}
	v.mu.Lock()
	v.pending = append(v.pending, e)
	v.mu.Unlock()

	// Either this call gets to update the store, or another call's update takes e along.
	if err := v.updating.Acquire(waiting, 1); err == nil {
		defer v.updating.Release(1)
		if v.link.usable() {
			v.flush(ctx)
		}
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.Index(v.pending, e)
	if i < 0 {
		return true
	}
	v.pending = slices.Delete(v.pending, i, i+1)
	return false
}

// flush makes all pending edits in one update of the store.
func (v *Value[T]) flush(ctx context.Context) {
	next, made, o := v.updateStored(ctx)
	if next != nil {
		v.mu.Lock()
		v.local = next
		v.unsynced = false
		v.pending = slices.DeleteFunc(v.pending, func(e *edit[T]) bool { return made[e] })
		v.mu.Unlock()
		for e := range made {
			e.onStored()
		}
	}
	// A store is not to blame if the caller left, or gave it next to no time.
	excused := errors.Is(ctx.Err(), context.Canceled) || ctx.Err() != nil && o.took < fairChance
	if o.storeErr == nil || !excused {
		v.link.record(o)
	}
}

// updateStored returns the new value if the store now holds it, and the edits that went into it.
func (v *Value[T]) updateStored(ctx context.Context) (next *T, made map[*edit[T]]bool, o outcome) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	declined := false // to write, as nothing has changed
	var last []byte
	err := v.link.store.Update(ctx, v.key, ttl, func(old []byte) ([]byte, error) {
		if last != nil && !bytes.Equal(old, last) {
			o.lostRaces++
		}
		last = bytes.Clone(old)

		v.mu.Lock()
		defer v.mu.Unlock()
		var repaired, edited bool
		next, repaired, o.valueErr = v.reconcile(old)
		if next != nil {
			made, edited = v.applyPending(next)
		}
		declined = next == nil || !repaired && !edited
		if declined {
			return nil, errUnchanged
		}
		return encode(next)
	})
	o.took = time.Since(start)
	if err != nil && !declined {
		o.storeErr = err
		return nil, nil, o
	}
	return next, made, o
}

// applyPending makes the pending edits in value, and reports whether any is worth writing. v.mu is held.
func (v *Value[T]) applyPending(value *T) (made map[*edit[T]]bool, edited bool) {
	made = make(map[*edit[T]]bool, len(v.pending))
	for _, e := range v.pending {
		changed := e.change(value)
		edited = edited || changed
		made[e] = true
	}
	return made, edited
}

// reconcile combines what is stored with this client's copy. It returns the value to go on
// from, or nil if the stored one must be left alone, and whether that differs from what is
// stored. valueErr says what was wrong with the stored value. v.mu is held.
func (v *Value[T]) reconcile(old []byte) (value *T, repaired bool, valueErr error) {
	if old != nil {
		value, valueErr = decode[T](old)
	}
	switch {
	case errors.Is(valueErr, errNewer):
		return nil, false, valueErr
	case value == nil: // It is lost or damaged, so this client's copy is the best there is.
		restored, err := deepCopy(v.local)
		return restored, v.unsynced || valueErr != nil, errors.Join(valueErr, err)
	case v.unsynced:
		v.merge(value, v.local)
	}
	return value, v.unsynced, nil
}

func deepCopy[T any](value *T) (*T, error) {
	data, err := encode(value)
	if err != nil {
		return nil, err
	}
	return decode[T](data)
}
