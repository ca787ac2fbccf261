package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// This file is the program that a child process runs. process_test.go has the parent's side.

// jobVar holds a job as JSON, and turns the test binary into a child.
const jobVar = "HARBORKIT_TEST_JOB"

// A task is what a child does in each call.
type task string

const (
	listPages  task = "list pages"
	uploadFile task = "upload a file"
	holdStore  task = "stop inside an update"
)

// pidHeader tells the fake which process a call is from.
const pidHeader = "X-Test-Pid"

type job struct {
	Task           task
	Place          place
	URL            string
	Workers, Calls int           // each worker makes that many calls, unless it is stopped
	Burst          bool          // no slowdown before the budget is gone
	Deadline       time.Duration // for the whole job, if not zero
}

// A note is a line of a child's output.
type note struct {
	What topic
	Text string
	Wait time.Duration
}

type topic string

const (
	ready    topic = "ready"
	holding  topic = "holding the store"
	waiting  topic = "waiting"
	heldBack topic = "held back"
	failed   topic = "failed"
	warned   topic = "warned of the store"
)

var output = log.New(os.Stdout, "", 0)

func tell(n note) {
	line, _ := json.Marshal(n) // A note always encodes.
	output.Print(string(line))
}

func TestMain(m *testing.M) {
	text := os.Getenv(jobVar)
	if text == "" {
		os.Exit(m.Run())
	}
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		log.Fatal(err)
	}
	if err := j.run(); err != nil {
		log.Fatal(err)
	}
}

// run begins at the first byte of input, and starts no call after the second. It
// gives up when the input ends, so that no child outlives its parent.
func (j job) run() error {
	call, err := j.caller()
	if err != nil {
		return err
	}
	tell(note{What: ready})
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	var stopped atomic.Bool
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		stopped.Store(true)
		_, _ = io.Copy(io.Discard, os.Stdin)
		log.Fatal("the parent has gone")
	}()

	ctx := context.Background()
	if j.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.Deadline)
		defer cancel()
	}
	var wg sync.WaitGroup
	for range j.Workers {
		wg.Go(func() {
			for i := 0; i < j.Calls && !stopped.Load(); i++ {
				tellError(call(ctx))
			}
		})
	}
	wg.Wait()
	return nil
}

func (j job) caller() (func(context.Context) error, error) {
	store, err := j.Place.open(func(func()) {}) // Exiting closes it.
	if err != nil {
		return nil, err
	}
	opts := []harborkit.Option{harborkit.WithStore(store), harborkit.WithBaseURL(j.URL), harborkit.WithHook(tellEvent)}
	if j.Burst {
		opts = append(opts, harborkit.WithSlowdownThreshold(0))
	}
	switch j.Task {
	case listPages:
		lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
		return func(ctx context.Context) error {
			return lh.Do(ctx, http.MethodGet, "/v1/pages", nil, nil, harborkit.Header(pidHeader, strconv.Itoa(os.Getpid())))
		}, err
	case uploadFile:
		tools, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, opts...)
		return func(ctx context.Context) error {
			_, err := tools.CompressImage(ctx, freefiletools.FromBytes("dot.png", dot()), freefiletools.CompressParams{})
			return err
		}, err
	case holdStore:
		return func(ctx context.Context) error {
			return store.Update(ctx, "k", time.Hour, func([]byte) ([]byte, error) {
				tell(note{What: holding})
				select {}
			})
		}, nil
	}
	return nil, fmt.Errorf("unknown task %q", j.Task)
}

// dot returns a PNG of one pixel.
func dot() []byte {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, 1, 1))) // A buffer takes every write.
	return b.Bytes()
}

func tellError(err error) {
	if e, ok := errors.AsType[*harborkit.APIError](err); ok && errors.Is(err, harborkit.ErrWaitTooLong) {
		tell(note{heldBack, err.Error(), e.RetryAfter})
	} else if err != nil {
		tell(note{What: failed, Text: err.Error()})
	}
}

func tellEvent(_ context.Context, e harborkit.Event) {
	switch e := e.(type) {
	case harborkit.WaitEvent:
		if e.Reason != harborkit.WaitSlowdown {
			tell(note{What: waiting, Wait: e.Duration})
		}
	case harborkit.StoreEvent:
		if e.Err != nil {
			tell(note{What: warned, Text: e.Err.Error()})
		}
	}
}
