package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
)

func newLimitsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "limits",
		Short: "Show what is left of each budget",
		Long: `Limits shows the budget of each service whose key is in the environment.

The services report a budget only with a response. So limits makes one LinkHarbor
request, unless the minute is known to be spent. It makes none to FreeFileTools,
and shows what earlier runs left in the store.`,
		Example: `  harborkit limits
  harborkit limits --json | jq .freefiletools.left`,
		Args:              operands(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: action(func(ctx context.Context, _ []string) error {
			return runLimits(ctx, a)
		}),
	}
}

func runLimits(ctx context.Context, a *app) error {
	services := []struct {
		name, variable, window string
		load                   func(context.Context, *app) (harborkit.Remaining, error)
	}{
		{"linkharbor", "LH_KEY_ID", "minute", linkHarborBudget},
		{"freefiletools", "FFT_API_KEY", "hour", freeFileToolsBudget},
	}
	budgets := map[string]budget{}
	var errs []error
	for _, s := range services {
		if !isSet(s.variable) {
			continue
		}
		r, err := s.load(ctx, a)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		budgets[s.name] = newBudget(r)
		if !a.json {
			a.screen.result("%-14s %s", s.name+":", describeBudget(r, s.window))
		}
	}
	switch {
	case len(budgets) == 0 && errs == nil:
		return errors.New("no key is set: set LH_KEY_ID and LH_KEY_SECRET, or FFT_API_KEY")
	case len(budgets) > 0 && a.json:
		errs = append(errs, a.screen.json(budgets))
	}
	return errors.Join(errs...)
}

func linkHarborBudget(ctx context.Context, a *app) (harborkit.Remaining, error) {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv, harborkit.WithMaxWait(0), harborkit.WithSlowdownThreshold(0))
	if err != nil {
		return harborkit.Remaining{}, err
	}
	// A spent minute shows the budget too, and so does a key that may not list pages.
	err = client.Do(ctx, http.MethodGet, "/v1/pages", nil, nil)
	if err != nil && !errors.Is(err, harborkit.ErrRateLimited) && !errors.Is(err, harborkit.ErrForbidden) {
		return harborkit.Remaining{}, workError{err}
	}
	return client.LoadRemaining(ctx)
}

func freeFileToolsBudget(ctx context.Context, a *app) (harborkit.Remaining, error) {
	client, err := connectBesideLinkHarbor(a)
	if err != nil {
		return harborkit.Remaining{}, err
	}
	return client.LoadRemaining(ctx)
}

// A budget is the JSON of a [harborkit.Remaining]. What is not known is left out, rather than 0.
type budget struct {
	Known   bool      `json:"known"`
	Bucket  string    `json:"bucket,omitzero"`
	Limit   int       `json:"limit,omitzero"`
	Left    *int      `json:"left,omitzero"`
	ResetAt time.Time `json:"reset_at,omitzero"`
}

func newBudget(r harborkit.Remaining) budget {
	if !r.Known {
		return budget{}
	}
	return budget{true, r.Bucket, r.Limit, &r.Left, r.ResetAt.UTC().Round(time.Second)}
}

func describeBudget(r harborkit.Remaining, window string) string {
	if !r.Known {
		return "not known until a request has been made"
	}
	s := fmt.Sprintf("%d of %d left this %s", r.Left, r.Limit, window)
	if wait := time.Until(r.ResetAt).Round(time.Second); wait > 0 && r.Left < r.Limit {
		s += fmt.Sprintf("; more in %v", wait)
	}
	return s
}
