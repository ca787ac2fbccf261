package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
)

// The requests that each service documents for a window.
const (
	linkHarborLimit    = 600
	freeFileToolsLimit = 50
)

// registerPacing adds the flags that say how to share a budget. Those with no default
// here, and a job's --per-window, become options only if they are given.
func (a *app) registerPacing(root *cobra.Command) {
	flags := root.PersistentFlags()
	name := flags.String("budget-name", "", "share a budget by this `name`, for different keys of one workspace")
	flags.IntVar(&a.reserve, "reserve", 0, "leave `N` requests of each minute or hour unspent")
	slowdown := flags.Float64("slowdown", 0, "spread this `share` of the budget, from 0 to 1, over the rest of its window (default 0.2, outside jobs)")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		perWindow, _ := cmd.Flags().GetInt("per-window") // Only jobs have it.
		given := func(flag string, opt harborkit.Option, ok bool, rule string) {
			switch {
			case !cmd.Flags().Changed(flag):
			case ok:
				a.pacing = append(a.pacing, opt)
			default:
				err = errors.Join(err, fmt.Errorf("--%s must %s", flag, rule))
			}
		}
		given("budget-name", harborkit.WithBudgetName(*name), strings.TrimSpace(*name) != "", "not be empty")
		given("slowdown", harborkit.WithSlowdownThreshold(*slowdown), 0 <= *slowdown && *slowdown <= 1, "be from 0 to 1")
		given("per-window", harborkit.WithBackgroundLimit(perWindow), perWindow > 0, "be 1 or more")
		return err
	}
}

// checkReserve refuses a reserve that does not fit the limit of a client's service. The client may be nil.
func checkReserve[C any](client C, reserve int) error {
	limit := math.MaxInt
	switch any(client).(type) {
	case *harborkit.LinkHarbor:
		limit = linkHarborLimit
	case *freefiletools.Client:
		limit = freeFileToolsLimit
	}
	switch {
	case reserve < 0:
		return errors.New("--reserve must not be negative")
	case reserve >= limit:
		return fmt.Errorf("--reserve is %d, which leaves nothing of the limit of %d", reserve, limit)
	}
	return nil
}

// connectBesideLinkHarbor makes the FreeFileTools client of a command that serves each
// service whose key is set. A reserve too large for it is taken to be meant for LinkHarbor.
func (a *app) connectBesideLinkHarbor() (*freefiletools.Client, error) {
	if isSet("LH_KEY_ID") && a.reserve >= freeFileToolsLimit {
		a.screen.note("--reserve %d applies only to LinkHarbor, as FreeFileTools allows %d requests an hour.", a.reserve, freeFileToolsLimit)
		a.reserve = 0 // LinkHarbor's client has been made.
	}
	return connect(a, newFreeFileTools)
}
