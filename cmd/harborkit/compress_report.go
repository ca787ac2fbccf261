package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
)

type fileResult struct {
	Input       string       `json:"input"`
	Output      string       `json:"output"`
	Outcome     bulk.Outcome `json:"outcome"`
	InputBytes  int64        `json:"input_bytes"`
	OutputBytes int64        `json:"output_bytes,omitzero"`
	Cached      bool         `json:"cached,omitzero"`
	Holds       string       `json:"holds,omitzero"`
	InTheWay    bool         `json:"in_the_way,omitzero"`
	Refused     bool         `json:"refused,omitzero"`
	NotImage    bool         `json:"not_image,omitzero"`
	Error       string       `json:"error,omitzero"`
}

func newFileResult(f *compress.File, r bulk.Result) fileResult {
	return fileResult{
		Input: f.Input, Output: f.Output, Outcome: r.Outcome, InputBytes: f.Size, OutputBytes: f.OutputSize,
		Cached: f.Cached, Holds: f.Holds, InTheWay: f.InTheWay, Refused: f.Refused, NotImage: f.NotImage, Error: errorText(r.Err),
	}
}

func (r fileResult) String() string {
	if r.Error != "" {
		return fmt.Sprintf("%s %s: %s", r.Outcome, r.Input, r.Error)
	}
	s := fmt.Sprintf("%s %s -> %s", r.Outcome, r.Input, r.Output)
	switch {
	case r.InTheWay:
		return s + ", where another file is in the way"
	case r.Refused:
		return s + ", but the service has refused it"
	case r.NotImage:
		return s + ", but it is not an image"
	case r.Outcome != bulk.Done:
	case r.OutputBytes == r.InputBytes:
		s += ": copied, as the result was no smaller"
	default:
		s += fmt.Sprintf(": %s to %s", size(r.InputBytes), size(r.OutputBytes))
	}
	if r.Cached {
		s += " (cached)"
	}
	if r.Holds != "" {
		s += "; despite its name, its format is " + r.Holds
	}
	return s
}

func printCompressJSON(out *screen, tree *compress.Tree, s summary, items []fileResult, ignored []ignoredFile) {
	slices.SortFunc(items, func(x, y fileResult) int { return cmp.Compare(x.Input, y.Input) })
	before, after := tree.Sizes()
	_ = out.json(struct { // Strings and numbers cannot fail.
		summary
		InputBytes  int64         `json:"input_bytes"`
		OutputBytes int64         `json:"output_bytes"`
		SavedBytes  int64         `json:"saved_bytes"`
		Items       []fileResult  `json:"items"`
		Ignored     []ignoredFile `json:"ignored"`
		Orphans     []string      `json:"orphans,omitempty"`
	}{s, before, after, before - after, items, ignored, tree.Orphans})
}

func printSavings(out *screen, tree *compress.Tree) {
	before, after := tree.Sizes()
	if before > 0 {
		saved := before - after
		out.result("Saved %s in all (%d%%): %s to %s.", size(saved), saved*100/before, size(before), size(after))
	}
}

func listOrphans(out *screen, tree *compress.Tree) {
	for _, output := range tree.Orphans {
		out.result("kept %s, whose input has been deleted", output)
	}
}

func adviseOnFiles(files []*compress.File) (advice []string) {
	if slices.ContainsFunc(files, func(f *compress.File) bool { return f.InTheWay }) {
		advice = append(advice, "Move the files that are in the way, or replace them with --overwrite.")
	}
	if slices.ContainsFunc(files, func(f *compress.File) bool { return f.Refused }) {
		advice = append(advice, "A file that the service refused is not uploaded again until it or --quality changes, or you add --retry-refused. --exclude leaves it out.")
	}
	return advice
}

type ignoredFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// unreadable names all that the search could not read. That fails the command, since images may be missing.
func unreadable(tree *compress.Tree) error {
	if len(tree.Unreadable) == 0 {
		return nil
	}
	return workError{fmt.Errorf("%w\nWhat cannot be read was left out. Check its permissions, or name it with --exclude", errors.Join(tree.Unreadable...))}
}

// listIgnored counts on stderr the paths that were left out, by reason. If nameEach is set, it also names them.
func listIgnored(out *screen, tree *compress.Tree, nameEach bool) []ignoredFile {
	ignored := []ignoredFile{}
	counts := map[string]int{}
	for _, file := range tree.Ignored {
		counts[file.Reason]++
		ignored = append(ignored, ignoredFile(file))
		if nameEach {
			out.note("ignored %s: %s", file.Path, file.Reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		out.note("ignored %d: %s", counts[reason], reason)
	}
	return ignored
}

// size writes a number of bytes in decimal units.
func size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	n := float64(bytes) / 1000
	units := "kMGTPE"
	for ; n >= 999.95; n /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %cB", n, units[0])
}
