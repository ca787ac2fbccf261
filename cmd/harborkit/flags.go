package main

import (
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// flagNames has the flag that sets each option which the library's errors name.
var flagNames = map[plain.Option]string{
	"WithBackgroundLimit":   "--per-window",
	"WithBudgetName":        "--budget-name",
	"WithMaxWait":           "--max-wait",
	"WithReserve":           "--reserve",
	"WithSlowdownThreshold": "--slowdown",

	"AcceptStored":       "--accept-stored",
	"Base":               "--base",
	"ForceConflicts":     "--force-conflicts",
	"Ignore":             "--ignore",
	"Overwrite":          "--overwrite",
	"WriteOnly":          "--write-only",
	"Adopt":              "--adopt",
	"DeleteAfterFailure": "--delete-after-failure",
	"Export.Overwrite":   "--overwrite",
	"IDField":            "--id-field",
	"MaxDeletes":         "--max-deletes",
	"Restart":            "--restart",
	"Routes.ItemPath":    "--update-path",
	"SkipDuplicates":     "--skip-duplicates",
	"UpdateMethod":       "--update-method",

	"Options.Columns":  "--column",
	"Options.Encoding": "--encoding",
	"Options.Ignore":   "--ignore",
	"Options.Key":      "--key",
	"Options.Path":     "--path",
	"Options.Sheet":    "--sheet",

	"a change to the recalled options": "--forget",

	"All and ByCursor, ByPage or ByOffset": "--cursor FIELD:PARAM, --page-param or --offset-param",
	"ByLastID":                             "--after-param",
	`ByPage("page")`:                       "--page-param page",
	`ByOffset("offset")`:                   "--offset-param offset",
	`ByOffset("skip")`:                     "--offset-param skip",
	"Paging.In":                            "--items",
	"Unpaged":                              "--unpaged",
}

// inFlags returns err, which may be nil, with its advice in terms of flags.
func inFlags(err error) error {
	if err == nil {
		return nil
	}
	return rewordedError{err, errorText(err)}
}

// errorText is err's text in terms of flags and without the package's name, or empty for nil.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return strings.TrimPrefix(plain.Reword(err, flagNames), "bulk: ")
}
