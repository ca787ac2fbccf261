package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
)

// registerPacing adds the flags that say how to share a budget. Each of them, and a
// job's --per-window, becomes an option if it is given. The client checks its value.
func registerPacing(a *app, root *cobra.Command) {
	flags := root.PersistentFlags()
	maxWait := flags.Duration("max-wait", 65*time.Minute, "exit with code 3 rather than wait longer than this at once")
	name := flags.String("budget-name", "", "share a budget by this `name`, for different keys of one workspace")
	reserve := flags.Int("reserve", 0, "leave `N` requests of each minute or hour unspent")
	slowdown := flags.Float64("slowdown", 0, "spread this `share` of the budget, from 0 to 1, over the rest of its window (default 0.2, outside jobs)")
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		perWindow, _ := cmd.Flags().GetInt("per-window") // Only jobs have it.
		add := func(flag string, opt harborkit.Option) {
			if cmd.Flags().Changed(flag) {
				a.pacing = append(a.pacing, opt)
			}
		}
		add("max-wait", harborkit.WithMaxWait(*maxWait))
		add("budget-name", harborkit.WithBudgetName(*name))
		add("reserve", harborkit.WithReserve(*reserve))
		add("slowdown", harborkit.WithSlowdownThreshold(*slowdown))
		add("per-window", harborkit.WithBackgroundLimit(perWindow))
	}
}

// connectBesideLinkHarbor makes the FreeFileTools client of a command that serves each
// service whose key is set. A reserve too large for it is taken to be meant for LinkHarbor.
func connectBesideLinkHarbor(a *app) (*freefiletools.Client, error) {
	client, err := connect(a, newFreeFileTools)
	if err == nil || !isSet("LH_KEY_ID") {
		return client, err
	}
	client, withoutReserve := connect(a, newFreeFileTools, harborkit.WithReserve(0))
	if withoutReserve != nil {
		return nil, err // The reserve was not the cause.
	}
	a.screen.note("The reserve applies only to LinkHarbor (%s).", errorText(err))
	return client, nil
}
