package doctor

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit"
)

const (
	limitHeader     = "X-RateLimit-Limit"
	remainingHeader = "X-RateLimit-Remaining"
	bucketHeader    = "X-RateLimit-Bucket"
)

// number reads a header that holds a count.
func number(h http.Header, name string) (int, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(h.Get(name)), 10, 31)
	return int(n), err == nil
}

var aboutLimits = regexp.MustCompile(`(?i)rate|limit|quota|remaining`)

func checkLimit(prefix string, r harborkit.Response, want int) Check {
	a := assumption{prefix + "limit header", fmt.Sprintf("%s: %d", limitHeader, want)}
	n, ok := number(r.Header, limitHeader)
	switch {
	case !ok:
		return a.unusable(r, limitHeader, fmt.Sprintf("Calls are paced to %d. If the limit is lower, they get 429s.", want))
	case n != want:
		return a.mismatch(strconv.Itoa(n), "Calls are paced to that limit once it has been seen. If its window differs too, they get 429s or leave budget unused.")
	default:
		return a.ok(strconv.Itoa(n))
	}
}

func checkRemaining(prefix string, r harborkit.Response) Check {
	a := assumption{prefix + "remaining header", "a count in " + remainingHeader}
	n, ok := number(r.Header, remainingHeader)
	if !ok {
		return a.unusable(r, remainingHeader, "What other programs spend cannot be seen, so a job leaves them too little, and all get 429s.")
	}
	return a.ok(strconv.Itoa(n))
}

func checkBucket(r harborkit.Response) Check {
	a := assumption{"bucket header", bucketHeader + ": user"}
	const misnamed = "Calls are paced in a bucket of that name, to which a reserve, a job's estimate and \"harborkit limits\" do not apply."
	name := strings.TrimSpace(r.Header.Get(bucketHeader))
	switch {
	case name == "":
		return a.unusable(r, bucketHeader, "All routes are counted as one budget, so one with a budget of its own upsets the count.")
	case !identifier.MatchString(name):
		return a.unusable(r, bucketHeader, misnamed)
	case name != "user":
		return a.mismatch(name, misnamed)
	default:
		return a.ok(name)
	}
}

// checkCount repeats a request until its count falls by one. A single such step will do,
// as other programs may spend between two requests, and the minute may end.
func checkCount(ctx context.Context, c harborkit.Doer, like sample) (Check, error) {
	const maxSamples = 6
	a := assumption{"count", "each request lowers the remaining count by one"}
	if _, ok := number(like.Header, remainingHeader); !ok || !like.succeeded() {
		return a.skipped("no successful response with a count"), nil
	}
	var counts, falls []int
	for range maxSamples {
		s, err := get(ctx, c, like.path)
		if err != nil {
			return Check{}, err
		}
		n, ok := number(s.Header, remainingHeader)
		if !ok {
			return a.mismatch("a response with no count", "What other programs spend is seen late, which can bring 429s."), nil
		}
		if last := len(counts) - 1; last >= 0 && n <= counts[last] {
			falls = append(falls, counts[last]-n)
		}
		counts = append(counts, n)
		if slices.Contains(falls, 1) {
			break
		}
	}
	saw := strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", ", ")
	switch {
	case slices.Contains(falls, 1):
		return a.ok(saw), nil
	case len(falls) == 0 || slices.Min(falls) == 0:
		return a.mismatch(saw, "The count does not show what is left, so other programs' requests go unseen, which brings 429s."), nil
	case slices.Min(falls) == slices.Max(falls):
		return a.mismatch(saw, "Unless another program kept step with these requests, each costs more than one: jobs take longer than estimated, and may get 429s."), nil
	default:
		return a.skipped(saw + ": other programs are spending too; try again when they are idle"), nil
	}
}
