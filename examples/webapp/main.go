// Webapp runs a web service and a bulk job on one LinkHarbor client, with no
// settings. The job takes what the service's users leave.
//
//	go run ./examples/webapp   # about 18 s
//
// It needs no credentials: it starts a fake LinkHarbor on loopback, with the real limits.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

// pages is the web service. Its calls are foreground, as all are by default.
func pages(lh *harborkit.LinkHarbor) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		list, err := lh.Pages.List(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, len(list), "pages")
	}
}

// importRecords is the job. Its calls are background, as a job's are by default.
func importRecords(ctx context.Context, lh *harborkit.LinkHarbor, n int) (bulk.Report, error) {
	titles := make([]string, n)
	for i := range titles {
		titles[i] = "Record " + strconv.Itoa(i+1)
	}
	return bulk.Run(ctx, bulk.Values(titles), bulk.Job[string]{
		Client:   lh,
		Workers:  32,
		Total:    n,
		Describe: func(title string) bulk.Item { return bulk.Item{Key: title} },
		Do: func(ctx context.Context, title string) error {
			return lh.Do(ctx, http.MethodPost, route, map[string]string{"title": title}, nil)
		},
	})
}

// route exists only on the fake. LinkHarbor's own write routes are in its API reference.
const route = "/example/records"

func main() {
	log.SetFlags(0)
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(workspace)
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err == nil {
		err = run(context.Background(), os.Stdout, lh, workspace)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run plays the end of one minute and the start of the next, and reports on them.
func run(ctx context.Context, out io.Writer, lh *harborkit.LinkHarbor, workspace *fake.LinkHarbor) error {
	const second, records = 43, 450
	workspace.Collection(route)
	workspace.SetSkew(time.Until(time.Now().Truncate(time.Minute).Add(second * time.Second)))
	earlier := workspace.Spend(second * usersPerSecond)
	fmt.Fprintf(out, `A fake LinkHarbor allows 600 requests a minute. Its clock starts at second %d, and users have made %d of them.
They go on with %d a second, each with a 2 s deadline, while a job creates %d records on the same client.

`, second, earlier, usersPerSecond, records)

	start, stopUsers := time.Now(), visit(ctx, pages(lh))
	report, err := importRecords(ctx, lh, records)
	users := stopUsers()

	used, log := earlier, workspace.Calls()
	for _, call := range log {
		if call.Bucket == "user" && call.Charged && call.Time.Minute() == log[0].Time.Minute() {
			used++
		}
	}
	fmt.Fprintf(out, "Job:    %v, in %v\n", report, time.Since(start).Round(time.Second))
	fmt.Fprintf(out, "Users:  %d requests, %d failed; the slowest took %v\n", users.requests, users.failed, users.slowest.Round(time.Millisecond))
	fmt.Fprintf(out, "Budget: %d of the first minute's 600 used (%.1f%%), %d refused with 429\n", used, float64(used)/6, workspace.Stats().RateLimited)
	return err
}
