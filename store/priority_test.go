package store_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func TestAJobIsKnownToTheOtherClientsOfItsStore(t *testing.T) {
	for _, k := range []kind{inMemory, inFiles, inRedis} {
		t.Run(k.name, func(t *testing.T) {
			place, service := k.place(t), fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 20})
			service.SetSkew(time.Until(time.Now().Truncate(time.Minute))) // A minute has just begun.
			// served returns how many calls a new client can make before it would have to wait.
			served := func(ctx context.Context) (n int) {
				lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithStore(place.store(t)),
					harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(service)}), harborkit.WithMaxWait(0))
				must(t, err)
				for ; ; n++ {
					if _, err := lh.Pages.List(ctx); errors.Is(err, harborkit.ErrWaitTooLong) {
						return n
					} else if err != nil {
						t.Fatal(err)
					}
				}
			}
			job := harborkit.ContextWithPriority(t.Context(), harborkit.Background)
			// A second job claims no tenth of its own, and users are not slowed down by what the first spent.
			if first, second, users := served(job), served(job), served(t.Context()); first != 17 || second != 0 || users != 3 {
				t.Errorf("the jobs made %d and %d calls, and the users %d", first, second, users)
			}
		})
	}
}
