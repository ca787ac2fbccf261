// Webapp runs a web service and a bulk job on one LinkHarbor client, with no
// settings. The job takes what the service's users leave. status.go turns the
// client's errors into the service's responses.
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

// A record has only the field that this service uses. Edit keeps the others.
type record struct {
	Title string `json:"title"`
}

// service is the web service. Its calls are foreground, as all are by default.
func service(lh *harborkit.LinkHarbor) http.Handler {
	const patience = 2 * time.Second
	records := harborkit.NewCollection[record](lh, harborkit.Routes{Path: route})
	mux := http.NewServeMux()

	mux.HandleFunc("GET /pages", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		pages, err := lh.Pages.List(ctx)
		if err != nil {
			respondTo(w, err)
			return
		}
		fmt.Fprintln(w, len(pages), "pages")
	})

	mux.HandleFunc("POST /records/{id}/rename", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		_, err := records.Edit(ctx, r.PathValue("id"), func(rec *record) error {
			rec.Title = r.FormValue("title")
			return nil
		})
		if err != nil {
			respondTo(w, err)
			return
		}
		fmt.Fprintln(w, "renamed")
	})
	return mux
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
			return lh.Do(ctx, http.MethodPost, route, record{Title: title}, nil)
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

	start := time.Now()
	stopUsers := visit(ctx, service(lh))
	report, err := importRecords(ctx, lh, records)
	users := stopUsers()

	used := earlier
	calls := workspace.Calls()
	for _, call := range calls {
		if call.Bucket == "user" && call.Charged && call.Time.Minute() == calls[0].Time.Minute() {
			used++
		}
	}
	fmt.Fprintf(out, "Job:    %v, in %v\n", report, time.Since(start).Round(time.Second))
	fmt.Fprintf(out, "Users:  %d requests, %d failed; the slowest took %v\n", users.requests, users.failed, users.slowest.Round(time.Millisecond))
	fmt.Fprintf(out, "Budget: %d of the first minute's 600 used (%.1f%%), %d refused with 429\n", used, float64(used)/6, workspace.Stats().RateLimited)
	return err
}
