package load

import (
	"context"
	"net/http"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// Harborkit returns a source of callers for [Scenario.Run], with default
// settings apart from t's options and, if t allows one, a store.
func (t Target) Harborkit() func(*http.Client) Caller {
	opts := append(slices.Clone(t.Options), harborkit.WithBaseURL(BaseURL))
	if t.Shared {
		opts = append(opts, harborkit.WithStore(harborkit.NewMemoryStore()))
	}
	newCaller := pageLister
	if t.Files {
		newCaller = uploader
	}
	return func(hc *http.Client) Caller {
		call, err := newCaller(append(opts, harborkit.WithHTTPClient(hc)))
		if err != nil {
			return func(context.Context) error { return err }
		}
		return call
	}
}

func pageLister(opts []harborkit.Option) (Caller, error) {
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
	return func(ctx context.Context) error {
		_, err := lh.Pages.List(ctx)
		return err
	}, err
}

func uploader(opts []harborkit.Option) (Caller, error) {
	c, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, opts...)
	file := freefiletools.Part{Field: "file", File: freefiletools.FromBytes("a.txt", []byte("text"))}
	return func(ctx context.Context) error {
		_, err := c.Call(ctx, freefiletools.Request{Path: UploadPath, Files: []freefiletools.Part{file}})
		return err
	}, err
}
