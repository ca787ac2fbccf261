package main

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// A setting is one of those that a base remembers, as the flag that gives it.
type setting struct{ flag, value string }

var plainWord = regexp.MustCompile(`^[\w./:=-]+$`)

func (s setting) String() string {
	switch {
	case s.flag == "unpaged":
		return "--unpaged"
	case plainWord.MatchString(s.value):
		return "--" + s.flag + " " + s.value
	}
	return "--" + s.flag + " " + plain.ShellQuote(s.value)
}

func joinSettings(settings []setting) string {
	var words []string
	for _, s := range settings {
		words = append(words, s.String())
	}
	return strings.Join(words, " ")
}

func pagingStyles() []string {
	return []string{"cursor", "page-param", "offset-param", "after-param", "unpaged"}
}

// settingsOf returns the flags that give what a base remembers.
func settingsOf(o sheet.Options) []setting {
	all := []setting{{"path", o.Path}, {"key", o.Key}}
	all = append(all, pagingSettings(o.Paging)...)
	all = append(all, setting{"update-path", o.UpdatePath}, setting{"update-method", o.UpdateMethod}, setting{"id-field", o.IDField})
	all = append(all, setting{"sheet", o.Sheet}, setting{"encoding", o.Encoding})
	for _, header := range slices.Sorted(maps.Keys(o.Columns)) {
		all = append(all, setting{"column", header + "=" + o.Columns[header]})
	}
	addEach := func(flag string, values []string) {
		for _, value := range values {
			all = append(all, setting{flag, value})
		}
	}
	addEach("ignore", o.Ignore)
	addEach("omit", o.Omit)
	addEach("write-only", o.WriteOnly)
	addEach("accept-stored", o.AcceptStored)
	return slices.DeleteFunc(all, func(s setting) bool { return s.value == "" })
}

func pagingSettings(p harborkit.Paging) []setting {
	text, _ := p.MarshalText() // It cannot fail, and gives a query.
	v, _ := url.ParseQuery(string(text))
	styles := map[string]setting{
		"cursor":  {"cursor", v.Get("field") + ":" + v.Get("param")},
		"page":    {"page-param", v.Get("param")},
		"offset":  {"offset-param", v.Get("param")},
		"lastid":  {"after-param", strings.TrimPrefix(v.Get("id")+":"+v.Get("param"), ":")},
		"unpaged": {"unpaged", "true"},
	}
	return slices.DeleteFunc([]setting{styles[v.Get("by")], {"items", v.Get("in")}}, func(s setting) bool { return s.value == "" })
}

// recallSync adds to a sync's flags those that its base remembers, and says which.
func recallSync(ctx context.Context, a *app, cmd *cobra.Command, file string, f *syncFlags) error {
	state, base, err := openBase(ctx, a, file, f.Base)
	if err != nil {
		return err
	}
	recalled, err := sheet.Recall(ctx, state, base)
	if err != nil {
		return workError{err}
	}
	remembered := settingsOf(recalled)
	if base != "" {
		f.toRemember = changesTo(remembered, settingsOf(f.Options), f.forget)
	}
	settings := without(remembered, f.forget)
	settings = slices.DeleteFunc(settings, func(s setting) bool { return flagsOverride(f, cmd, s, recalled.Path) })
	if err := setRecalled(a.screen, cmd, base, settings); err != nil {
		return err
	}
	f.Options = f.Recalling(recalled)
	var missing []string
	if f.Path == "" {
		missing = append(missing, "--path")
	}
	if f.Key == "" {
		missing = append(missing, "--key")
	}
	if missing != nil {
		return fmt.Errorf("a file's first sync needs %s, which its base then remembers", strings.Join(missing, " and "))
	}
	if state != nil && recalled.Path == "" {
		remembered, err = checkForBaseInFile(ctx, a.screen, file, f)
		if err != nil {
			return err
		}
	}
	return checkRemembered(remembered, f.forget)
}

// changesTo returns the flags that are needed to change what a base remembers, or nil if they change nothing.
func changesTo(remembered, given []setting, forget []forgetting) []setting {
	var changes []setting
	isNew := func(s setting) bool { return !slices.Contains(remembered, s) }
	if slices.ContainsFunc(given, isNew) {
		changes = given // All of them, as a new path drops some that are remembered.
	}
	for _, f := range forget {
		if slices.ContainsFunc(remembered, f.names) {
			changes = append(changes, setting{"forget", f.String()})
		}
	}
	return changes
}

// flagsOverride reports whether the flags that were given take the place of a remembered one.
func flagsOverride(f *syncFlags, cmd *cobra.Command, s setting, recalledPath string) bool {
	// A list is added to, so that naming a second private column does not let the first out.
	lists := map[string][]string{"ignore": f.Ignore, "omit": f.Omit, "write-only": f.WriteOnly, "accept-stored": f.AcceptStored}
	if given, isList := lists[s.flag]; isList {
		return slices.Contains(given, s.value)
	}
	isNewPath := f.Path != "" && route.WithoutQuery(f.Path) != route.WithoutQuery(recalledPath)
	switch {
	case s.flag == "column":
		_, isGiven := f.Columns[s.value[:strings.LastIndexByte(s.value, '=')]]
		return isGiven
	case s.flag == "update-path" && isNewPath: // It would lead to the old path's records.
		return true
	case s.flag == "unpaged" && isNewPath: // It would hide the later pages of the new one.
		return true
	}
	return isGiven(cmd, s)
}

// isGiven reports whether the command line has a setting's flag or, for a style of paging, any other.
func isGiven(cmd *cobra.Command, s setting) bool {
	if slices.Contains(pagingStyles(), s.flag) {
		return slices.ContainsFunc(pagingStyles(), cmd.Flags().Changed)
	}
	return cmd.Flags().Changed(s.flag)
}

// setRecalled sets the flags that a base remembers, and prints them.
func setRecalled(out *screen, cmd *cobra.Command, base string, settings []setting) error {
	for _, s := range settings {
		if cmd.Flags().Lookup(s.flag) == nil { // It is an operand.
			continue
		}
		if err := cmd.Flags().Set(s.flag, s.value); err != nil {
			return fmt.Errorf("%s remembers %v: %w", base, s, err)
		}
	}
	if len(settings) > 0 {
		out.note("Recalled from %s: %s", base, joinSettings(settings))
	}
	return nil
}
