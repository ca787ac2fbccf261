package journal

import (
	"maps"
	"slices"
)

// jobs are the content of a log, in memory.
type jobs struct {
	current job
	aside   *job
}

type job struct {
	header  header
	entries map[string]Entry
}

func (js *jobs) apply(c change) {
	switch c.verb {
	case put:
		js.current.entries[c.key] = c.entry
		if c.entry.Status == None {
			delete(js.current.entries, c.key)
		}
	case setHeader:
		js.current.header = c.header
	case setAside:
		js.aside = new(js.current)
		js.current.entries = map[string]Entry{}
	case putBack:
		js.current = *js.aside
		js.aside = nil
	case forget:
		js.aside = nil
	}
}

// size returns the number of entries.
func (js *jobs) size() int {
	if js.aside == nil {
		return len(js.current.entries)
	}
	return len(js.current.entries) + len(js.aside.entries)
}

// asChanges returns the fewest changes that make the jobs out of nothing.
func (js *jobs) asChanges() []change {
	if js.aside == nil {
		return js.current.asChanges()
	}
	return slices.Concat(js.aside.asChanges(), []change{{verb: setAside}}, js.current.asChanges())
}

func (j *job) asChanges() []change {
	if j.header == (header{}) {
		return nil
	}
	changes := []change{{verb: setHeader, header: j.header}}
	for _, key := range slices.Sorted(maps.Keys(j.entries)) {
		changes = append(changes, change{verb: put, key: key, entry: j.entries[key]})
	}
	return changes
}

func (j *job) summary() summary { return summary{j.header, len(j.entries) > 0} }

// tookEffect reports whether any item did.
func (j *job) tookEffect() bool {
	for _, e := range j.entries {
		if e.tookEffect() {
			return true
		}
	}
	return false
}
