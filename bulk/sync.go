package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Syncer says how to compare and change records. Key, Equal, Create and Update are required.
type Syncer[T any] struct {
	// Client is the client that the functions call, as in [Job]. Without it there
	// is no estimate of time.
	Client Client
	// Key identifies a record on both sides. It must not be empty.
	Key func(T) string
	// Equal reports whether an existing record needs no update. It should ignore
	// the fields that the server fills in.
	Equal func(existing, wanted T) bool
	// SkipDuplicates leaves alone each key that several existing records have, and
	// lists it in [Plan.Duplicates]. Otherwise there is no plan.
	SkipDuplicates bool

	// If the response to Create is lost, the next sync sees whether the record exists.
	Create func(ctx context.Context, wanted T) error
	Update func(ctx context.Context, existing, wanted T) error
	// Delete, if set, removes the records that are not wanted. Otherwise they are kept.
	// A 404 counts as success if an earlier attempt may have been applied.
	Delete func(ctx context.Context, existing T) error
	// MaxDeletes is required with Delete. A plan with more deletes is refused whole,
	// since that is how a cut-off or empty input looks.
	MaxDeletes int
	// DeleteAfterFailure lets deletes go on after a write has failed. Otherwise they
	// are [Blocked], since a record to delete may be one whose replacement failed.
	DeleteAfterFailure bool

	// Group, if set, gives each change its [Item.Group]. The changes of one group
	// start one at a time, in the plan's order, whether or not earlier ones failed.
	// The record is the wanted one, or for a delete the existing one.
	Group func(Action, T) string
	// OnResult is as in [Job], and is given the same record as Group.
	OnResult func(Action, T, Result)

	// Workers, Stop and OnProgress are as in [Job], and serve [Plan.Apply]. Stop also
	// ends [Sync] at once, with [ErrStopped]. The listing then ends when it next yields.
	Workers    int
	Stop       <-chan struct{}
	OnProgress func(Progress)
}

func (s Syncer[T]) check() error {
	switch {
	case s.Key == nil || s.Equal == nil || s.Create == nil || s.Update == nil:
		return errors.New("a Syncer needs Key, Equal, Create and Update")
	case s.Delete != nil && s.MaxDeletes <= 0:
		return errors.New("a Syncer with Delete needs a positive MaxDeletes")
	}
	return nil
}

func (s Syncer[T]) describe(c step[T]) Item {
	it := Item{Key: s.Key(c.record), final: c.action == ActionDelete && !s.DeleteAfterFailure, kind: string(c.action), listable: true}
	if s.Group != nil {
		it.Group = s.Group(c.action, c.record)
	}
	return it
}

func (s Syncer[T]) do(ctx context.Context, c step[T]) error {
	switch c.action {
	case ActionCreate:
		return s.Create(ctx, c.record)
	case ActionUpdate:
		return s.Update(ctx, c.existing, c.record)
	}
	return s.Delete(ctx, c.record)
}

func (s Syncer[T]) tell(c step[T], r Result) {
	if s.OnResult != nil {
		s.OnResult(c.action, c.record, r)
	}
}

// Sync reads both sides, compares them in memory, and returns the changes
// that would make the existing records the wanted ones. It writes nothing: print
// the plan for a dry run, or call [Plan.Apply].
//
// There is no plan if either side yields an error, an empty key or a key twice
// ([ErrDuplicateKey], which names them all). With [ErrTooManyDeletes] there is one, which can be printed
// but not applied.
//
// The listing must be whole, as one from [harborkit.All] is: a record that it leaves
// out is created again. If it fails because it changed while it was read, Sync
// ranges over existing again, twice at most.
func Sync[T any](ctx context.Context, existing, wanted iter.Seq2[T, error], s Syncer[T]) (*Plan[T], error) {
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}
	want, err := readSide(ctx, wanted, s.Key) // First, so that bad input costs no request.
	if err == nil {
		err = want.checkDuplicates()
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: the wanted records: %w", err)
	}
	have, err := readListing(ctx, untilStopped(existing, s.Stop), s.Key)
	if err == nil && !s.SkipDuplicates {
		err = have.checkDuplicates()
		if err != nil {
			err = plain.Errorf("%w; remove the extra ones, or leave those keys alone with %s", err, plain.Option("SkipDuplicates"))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: the existing records: %w", err)
	}

	p := &Plan[T]{syncer: s, Duplicates: have.duplicates}
	for _, w := range want.records {
		at := have.index[s.Key(w)]
		switch {
		case len(at) == 0:
			p.Create = append(p.Create, w)
		case len(at) > 1: // It is in p.Duplicates.
		case s.Equal(have.records[at[0]], w):
			p.Unchanged++
		default:
			p.Update = append(p.Update, Change[T]{have.records[at[0]], w})
		}
	}
	for _, h := range have.records {
		key := s.Key(h)
		switch {
		case want.index[key] != nil, len(have.index[key]) > 1: // It is wanted, or in p.Duplicates.
		case s.Delete == nil:
			p.Kept++
		default:
			p.Delete = append(p.Delete, h)
		}
	}
	p.Requests = p.changes()
	p.Estimate = estimate(ctx, s.Client, p.Requests)
	return p, checkDeletes(len(p.Delete), s.MaxDeletes)
}

// A side is the existing or the wanted records, in order and by key.
type side[T any] struct {
	records    []T
	index      map[string][]int // each key's places in records
	duplicates []string         // the keys with more than one
}

// readListing is [readSide] for a listing, which starts again if it changes meanwhile.
func readListing[T any](ctx context.Context, records iter.Seq2[T, error], keyOf func(T) string) (side[T], error) {
	var earlier error
	return listing.Collect(func() (side[T], error) {
		s, err := readSide(ctx, records, keyOf)
		if err == nil && len(s.records) == 0 {
			err = earlier // An iterator that serves only once must not pass for an empty listing.
		}
		earlier = err
		return s, err
	})
}

func readSide[T any](ctx context.Context, records iter.Seq2[T, error], keyOf func(T) string) (side[T], error) {
	s := side[T]{index: map[string][]int{}}
	if records == nil {
		return s, errors.New("the iterator is nil")
	}
	for record, err := range records {
		if err != nil {
			return s, err
		}
		if ctx.Err() != nil {
			break
		}
		key := keyOf(record)
		n := len(s.records)
		if key == "" {
			return s, fmt.Errorf("record %d has an empty key", n+1)
		}
		if len(s.index[key]) == 1 {
			s.duplicates = append(s.duplicates, key)
		}
		s.index[key] = append(s.index[key], n)
		s.records = append(s.records, record)
	}
	// An iterator may end quietly with its context, and half a listing must not pass for all.
	return s, callctx.Err(ctx)
}

func (s side[T]) checkDuplicates() error {
	if s.duplicates == nil {
		return nil
	}
	var keys []string
	for _, key := range s.duplicates {
		var places []string
		for _, i := range s.index[key] {
			places = append(places, strconv.Itoa(i+1))
		}
		keys = append(keys, plain.Quote(key)+" in records "+strings.Join(places, " and "))
	}
	return fmt.Errorf("%w %s", ErrDuplicateKey, strings.Join(keys, ", "))
}
