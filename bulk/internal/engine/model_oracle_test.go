package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/testing/untidy"
)

// A spot is one value of the row or record with a tag, such as "title" or "labels.a". Its
// "tag" is its being there.
type spot struct{ tag, field string }

// An oracle knows who wrote and saw what, and judges a sync by its five promises.
type oracle struct {
	ours     map[spot]string // the user's edits that have not been seen on the server
	replaced map[spot]string // what the file had before each of those
	filled   map[spot]bool   // what the file has had, as far as the base can know
	unseen   map[spot]string // the colleague's values that the file has never had
	// adopted has those of unseen that a record had when it got its base. Removing its row removes them too.
	adopted   map[spot]string
	everThere map[spot]map[string]bool // each value that the server has had

	settled       map[string]bool // the tags whose records a whole sync has seen
	contested     map[string]bool // those that may be in conflict
	unadopted     map[string]bool // those whose records have had no base since it was lost
	createdHidden map[string]bool // those whose records no listing has shown since their create
	forced        map[string]bool
	tagsByKey     map[string]string
	wasExported   bool
	isFreshExport bool
	writes        int

	// Of the syncs that are to be undone:
	recording, undoing bool
	written            map[spot]string // the last value that they gave each spot
	disturbed          map[string]bool // the tags that the colleague has changed since the first began
}

func newOracle() oracle {
	return oracle{
		ours: map[spot]string{}, replaced: map[spot]string{}, createdHidden: map[string]bool{},
		filled: map[spot]bool{}, unseen: map[spot]string{}, adopted: map[spot]string{}, everThere: map[spot]map[string]bool{},
		settled: map[string]bool{}, contested: map[string]bool{}, unadopted: map[string]bool{}, tagsByKey: map[string]string{}, disturbed: map[string]bool{},
	}
}

func tagOf(r untidy.Record) string { return fmt.Sprint(r["tag"]) }

// spots returns the values of a row or a record, which may be nil, in the form in which a server may keep them.
func spots(r untidy.Record) map[spot]string {
	values := map[spot]string{}
	for name, value := range r {
		switch value := value.(type) {
		case nil:
		case untidy.Record:
			for key, inner := range value {
				if inner != nil {
					values[spot{tagOf(r), name + "." + key}] = strings.ToLower(fmt.Sprint(inner))
				}
			}
		case []any:
			values[spot{tagOf(r), name}] = fmt.Sprint(slices.Sorted(slices.Values(strings.Fields(strings.Trim(fmt.Sprint(value), "[]")))))
		default:
			values[spot{tagOf(r), name}] = strings.ToLower(fmt.Sprint(value))
		}
	}
	delete(values, spot{tagOf(r), "id"})
	delete(values, spot{tagOf(r), "updated_at"})
	return values
}

// changes returns the new value of each spot that differs, which is "" if it has gone.
func changes(before, after untidy.Record) map[spot]string {
	old, changed := spots(before), spots(after)
	for s := range old {
		changed[s] += ""
	}
	maps.DeleteFunc(changed, func(s spot, value string) bool { return old[s] == value })
	return changed
}

// byTag returns the server's records.
func (m *model) byTag() map[string]untidy.Record {
	records := map[string]untidy.Record{}
	for _, r := range m.server.Records(links) {
		records[tagOf(r)] = r
	}
	return records
}

func (m *model) onServer() map[spot]string {
	values := map[spot]string{}
	for _, r := range m.server.Records(links) {
		maps.Copy(values, spots(r))
	}
	return values
}

func (m *model) inFile() map[spot]string {
	values := map[spot]string{}
	for _, r := range m.rows {
		maps.Copy(values, spots(r))
	}
	maps.DeleteFunc(values, func(s spot, _ string) bool { return s.field == "description" }) // It is no column.
	return values
}

func (m *model) userChanged(before, after row) {
	m.isFreshExport = false
	for s, value := range changes(before, after) {
		if _, isPending := m.ours[s]; !isPending {
			m.replaced[s] = spots(before)[s]
		}
		m.ours[s] = value
		isTakenBack := value == m.replaced[s] && m.byTag()[s.tag] == nil // An edit to a deleted record cannot have arrived.
		neverSynced := value == "" && !m.filled[s]
		if isTakenBack && value != "" || neverSynced || after == nil && s.field != "tag" {
			delete(m.ours, s)
		}
		if s.field == "slug" && value != "" {
			m.tagsByKey[value] = s.tag
		}
		if s.field == "title" && m.cuts && len(value) > maxTitle {
			m.contested[s.tag] = true
		}
	}
	if after == nil {
		maps.DeleteFunc(m.ours, func(s spot, _ string) bool { return s.tag == tagOf(before) && s.field != "tag" })
	}
}

func (m *model) colleagueChanged(before, after untidy.Record) {
	for s, value := range changes(before, after) {
		m.contested[s.tag], m.disturbed[s.tag] = true, true
		m.unseen[s] = value
		if m.unadopted[s.tag] {
			m.adopted[s] = value
		}
		m.noteValue(s, value)
		if after == nil && m.ours[s] != "" && m.everThere[s][m.ours[s]] { // It had arrived, and was moved before the delete.
			delete(m.ours, s)
		}
	}
	if before == nil {
		m.tagsByKey[tagOf(after)] = tagOf(after)
	}
}

func (m *model) noteValue(s spot, value string) {
	if m.everThere[s] == nil {
		m.everThere[s] = map[string]bool{}
	}
	m.everThere[s][value] = true
}

// noteArrivals forgets the user's edits that have reached the server.
func (m *model) noteArrivals() {
	stored := m.onServer()
	maps.DeleteFunc(m.ours, func(s spot, value string) bool { return stored[s] == value })
}

// baseLost forgets what only the base could show: that a cell or a row was once there.
func (m *model) baseLost() {
	maps.DeleteFunc(m.ours, func(_ spot, value string) bool { return value == "" })
	clear(m.filled)
	m.isFreshExport = false
	maps.Copy(m.adopted, m.unseen)
	for _, r := range m.rows {
		m.contested[tagOf(r)], m.unadopted[tagOf(r)] = true, true
		delete(m.settled, tagOf(r))
	}
	for s, value := range m.onServer() { // What the file does not have now, it may as well never have had.
		if m.inFile()[s] == "" && s.field != "position" {
			m.unseen[s], m.adopted[s] = value, value
		}
	}
}

// judgeWrite is promise 1, nothing unseen is lost, and half of promise 4: undo touches only what its syncs wrote.
func (m *model) judgeWrite(old, record untidy.Record) {
	m.writes++
	if old == nil && record["visible"] == false && m.server.HidesInvisible { // No listing can show that it arrived.
		m.disturbed[tagOf(record)], m.contested[tagOf(record)] = true, true
		m.createdHidden[tagOf(record)] = true
	}
	if old == nil && m.faults && m.cuts && len(fmt.Sprint(record["title"])) == maxTitle { // With its response lost, it may be another's.
		m.disturbed[tagOf(record)] = true
	}
	if record == nil && old["visible"] == false && m.server.HidesInvisible && m.recording {
		m.disturbed[tagOf(old)] = true
	}
	before := spots(old)
	for s, value := range changes(old, record) {
		m.noteValue(s, value)
		isUnseen := before[s] != "" && m.unseen[s] == before[s] && s.field != "visible"
		if isUnseen && !m.forced[s.tag] && (record != nil || m.adopted[s] != before[s]) {
			m.Errorf("their %v, %q, has become %q", s, before[s], value)
		}
		if m.recording {
			m.written[s] = value
		}
		_, wasWritten := m.written[s]
		_, wasMade := m.written[spot{s.tag, "tag"}]
		if m.undoing && !wasWritten && !wasMade {
			m.Errorf("the undo has changed %v, which no sync had", s)
		}
	}
}

func (m *model) judgeDoubles() {
	if len(m.byTag()) != len(m.server.Records(links)) {
		m.Errorf("a record is there twice: %s", untidy.Text(m.server.Records(links)))
	}
	if m.Failed() {
		m.FailNow()
	}
}

// judgeSync is promise 2: if a sync succeeds, every edit has arrived. It must succeed unless it has cause not to.
func (m *model) judgeSync(res result) {
	m.noteArrivals()
	for s, value := range m.ours {
		isWithheld := s.field == "tag" && value == "" && res.err != nil
		if !res.notDone[s.tag] && !isWithheld {
			m.Fatalf("our %v is not %q, and the sync gave %v: %s", s, value, res.err, untidy.Text(m.server.Records(links)))
		}
	}
	for tag := range res.notDone {
		// If the create of a hidden row loses its response, no listing can show that it did not arrive.
		mayBeHidden := m.inFile()[spot{tag, "visible"}] == "false" && m.byTag()[tag] == nil
		if !m.contested[tag] && !mayBeHidden && !m.wasExported { // An edit to an export may look like an older copy.
			m.Fatalf("%s is not done, though only the user has changed it", tag)
		}
	}
	for s := range m.inFile() {
		if !res.notDone[s.tag] {
			m.filled[s], m.settled[s.tag] = true, true
			delete(m.unadopted, s.tag)
		}
	}
}

// judgeCheck is promise 3: a check passes only if the two sides agree in all that the file has or once had.
func (m *model) judgeCheck(passes bool) {
	m.Logf("check: %v", passes)
	file, stored := m.inFile(), m.onServer()
	agree := true
	for s := range m.filled {
		file[s] += ""
	}
	for s, value := range file {
		if stored[s] != value {
			agree = false
			if passes {
				m.Fatalf("the check passes, though %v is %q in the file and %q on the server", s, value, stored[s])
			}
		}
	}
	if agree && !passes && len(m.contested) == 0 && !m.wasExported && len(stored) == len(m.inFile()) {
		m.Fatal("the check fails, though the two sides agree")
	}
}

// judgeExport is promise 5: the file that it has replaced held nothing that the server never had.
func (m *model) judgeExport(exported []row) {
	for s, value := range m.inFile() {
		if !m.everThere[s][value] {
			m.Fatalf("the export has replaced %v, %q, which was never synced", s, value)
		}
	}
	clear(m.ours)
	clear(m.filled)
	clear(m.unadopted)
	clear(m.settled)
	for _, r := range exported {
		m.settled[tagOf(r)] = true
		for s := range spots(r) {
			delete(m.unseen, s)
			m.filled[s] = s.field != "description"
		}
	}
	maps.DeleteFunc(m.filled, func(_ spot, isFilled bool) bool { return !isFilled })
	m.wasExported, m.isFreshExport = true, true
}

func (m *model) judgeRefusedExport() {
	if m.isFreshExport {
		m.Fatal("an export that nobody has edited cannot be replaced")
	}
}

// judgeNothingTakenBack checks that an older copy has changed none of some records, and brought none back.
func (m *model) judgeNothingTakenBack(later map[string]untidy.Record) {
	now := m.byTag()
	delete(now, tagOf(m.rows[len(m.rows)-1]))
	if untidy.Text(now) != untidy.Text(later) {
		m.Fatalf("an older copy has changed\n%s\nto\n%s", untidy.Text(later), untidy.Text(now))
	}
}

func (m *model) beginUndoable() {
	m.recording, m.written = true, map[spot]string{}
	clear(m.disturbed)
}

func (m *model) endUndoable() { m.recording, m.undoing = false, true }

// judgeUndo is promise 4: each record that nobody else has touched is as it was before the syncs.
func (m *model) judgeUndo(before map[string]untidy.Record, res result) {
	now := m.byTag()
	for s := range m.written {
		tag := s.tag
		left := changes(before[tag], now[tag])
		if m.shifts {
			delete(left, spot{tag, "position"})
		}
		switch {
		case res.notDone[tag] && !m.disturbed[tag] && !m.shifts:
			m.Fatalf("the undo has left %s, which nobody else has changed", tag)
		case len(left) > 0 && !m.disturbed[tag] && !res.notDone[tag] && (res.err == nil || !m.shifts):
			m.Fatalf("after the undo, %s differs in %v", tag, left)
		}
	}
}

// redoByHand has the colleague set the titles that the undone syncs had.
func (m *model) redoByHand() {
	time.Sleep(time.Minute)
	for tag, before := range m.byTag() {
		title := m.written[spot{tag, "title"}]
		if title == "" || m.disturbed[tag] || m.shifts || before["title"] == title {
			continue
		}
		id := fmt.Sprint(before["id"])
		m.server.Edit(id, fmt.Sprintf(`{"title":%q}`, title))
		m.contested[tag] = true
	}
	time.Sleep(time.Minute)
}

// undone makes the undone syncs' edits the user's again, so the next sync must make them.
func (m *model) undone() {
	m.undoing = false
	file := m.inFile()
	for s, value := range m.written {
		hasRow := file[spot{s.tag, "tag"}] != ""
		if file[s] == value && !m.disturbed[s.tag] && s.field != "position" && (hasRow || s.field == "tag") {
			m.ours[s] = value
		}
		if s.field == "tag" {
			delete(m.settled, s.tag)
		}
	}
}
