package load

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// harborkitClients does the work of [Target.Harborkit].
func harborkitClients(t Target) func(*http.Client) Client {
	opts := []harborkit.Option{harborkit.WithBaseURL(BaseURL)}
	if t.Shared {
		opts = append(opts, harborkit.WithStore(harborkit.NewMemoryStore()))
	}
	connect := pageLister
	if t.Files {
		connect = uploader
	}
	return func(hc *http.Client) Client {
		client, call, err := connect(slices.Concat(opts, t.Options, []harborkit.Option{harborkit.WithHTTPClient(hc)}))
		if err != nil {
			return Client{Call: func(context.Context) error { return err }}
		}
		return Client{call, func(ctx context.Context, n, workers int, do Caller, expect func(time.Time)) {
			numbers := func(yield func(int, error) bool) {
				for i := range n {
					if !yield(i, nil) {
						return
					}
				}
			}
			_, _ = bulk.Run(ctx, numbers, bulk.Job[int]{ // do counts what is done and what fails.
				Client: client, Workers: workers, Total: n,
				Describe:   func(i int) bulk.Item { return bulk.Item{Key: strconv.Itoa(i)} },
				Do:         func(ctx context.Context, _ int) error { return do(ctx) },
				OnProgress: func(p bulk.Progress) { expect(p.Finish) },
			})
		}}
	}
}

func pageLister(opts []harborkit.Option) (bulk.Client, Caller, error) {
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
	return lh, func(ctx context.Context) error {
		_, err := lh.Pages.List(ctx)
		return err
	}, err
}

func uploader(opts []harborkit.Option) (bulk.Client, Caller, error) {
	c, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, opts...)
	file := freefiletools.Part{Field: "file", File: freefiletools.FromBytes("a.txt", []byte("text"))}
	return c, func(ctx context.Context) error {
		_, err := c.Call(ctx, freefiletools.Request{Path: UploadPath, Files: []freefiletools.Part{file}})
		return err
	}, err
}
