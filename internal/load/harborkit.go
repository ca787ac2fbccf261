package load

import (
	"context"
	"net/http"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// Harborkit returns a source of callers for [Scenario.Run], with default
// settings apart from opts and, if s allows one, a store.
func (s Scenario) Harborkit(opts ...harborkit.Option) func(*http.Client) Caller {
	store := harborkit.NewMemoryStore()
	return func(hc *http.Client) Caller {
		all := []harborkit.Option{harborkit.WithBaseURL(BaseURL), harborkit.WithHTTPClient(hc)}
		if s.Shared {
			all = append(all, harborkit.WithStore(store))
		}
		call, err := s.newCaller(append(all, opts...))
		if err != nil {
			return func(context.Context) error { return err }
		}
		return call
	}
}

func (s Scenario) newCaller(opts []harborkit.Option) (Caller, error) {
	if s.Files {
		c, err := harborkit.NewClient(harborkit.Service{Credential: harborkit.HeaderKey("x-api-key", fake.APIKey), Window: harborkit.RollingHour(50)}, opts...)
		return func(ctx context.Context) error {
			_, err := c.Send(ctx, harborkit.Request{Method: "POST", Path: UploadPath, Body: harborkit.BytesBody("multipart/form-data; boundary=b", []byte("--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\nx\r\n--b--\r\n"))})
			return err
		}, err
	}
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
	return func(ctx context.Context) error {
		_, err := lh.Pages.List(ctx)
		return err
	}, err
}
