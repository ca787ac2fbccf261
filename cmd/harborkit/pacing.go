package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
)

// pacingFlags puts a flag in place of its option in the error for a bad value.
var pacingFlags = strings.NewReplacer(
	"WithBudgetName", "--budget-name", "WithReserve", "--reserve",
	"WithSlowdownThreshold", "--slowdown", "WithBackgroundLimit", "--per-window",
)

// registerPacing adds the flags that say how to share a budget. They and a job's
// --per-window become options only if they are given.
func (a *app) registerPacing(root *cobra.Command) {
	flags := root.PersistentFlags()
	name := flags.String("budget-name", "", "share a budget by this `name`, for different keys of one workspace")
	reserve := flags.Int("reserve", 0, "leave `N` requests of each minute or hour unspent")
	slowdown := flags.Float64("slowdown", 0, "spread this `share` of the budget, from 0 to 1, over the rest of its window (default 0.2, outside jobs)")
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		perWindow, _ := cmd.Flags().GetInt("per-window") // Only jobs have it.
		given := func(flag string, opt harborkit.Option) {
			if cmd.Flags().Changed(flag) {
				a.pacing = append(a.pacing, opt)
			}
		}
		given("budget-name", harborkit.WithBudgetName(*name))
		given("reserve", harborkit.WithReserve(*reserve))
		given("slowdown", harborkit.WithSlowdownThreshold(*slowdown))
		given("per-window", harborkit.WithBackgroundLimit(perWindow))
	}
}
