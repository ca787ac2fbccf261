package engine_test

import (
	"fmt"
	"testing"
	"time"
)

// The sizes of the scenes in which requests are counted. With pages of 50, the least is one listing and the writes.
type sizes struct{ oneEdit, updates, collections, halved int }

func TestWhatASmallSyncCosts(t *testing.T) {
	playCosts(t, sizes{oneEdit: 600, updates: 700, collections: 20, halved: 400})
}

func (e ending) takesAtMost(requests int) {
	e.Helper()
	e.Logf("%d requests", len(e.calls))
	if len(e.calls) > requests {
		e.Errorf("the limit is %d", requests)
	}
}

func playCosts(t *testing.T, n sizes) {
	playOneEdit(t, n.oneEdit)
	scene(t, fmt.Sprint(n.updates, " updates, and a colleague's edit at second 10"), func(r *rig) {
		r.seedNumbered(n.updates)
		r.slowly()
		last := fmt.Sprint("r", n.updates)
		time.AfterFunc(10*time.Second, func() { r.server.Edit(last, `{"title":"theirs"}`) })
		r.sync(numbered(n.updates, "new")).is(fmt.Sprint(n.updates-1, " done, 1 conflict")).takesAtMost(n.updates * 7 / 6)
		if r.server.Get(last)["title"] != "theirs" {
			r.Error("the colleague's edit is lost")
		}
	})
	scene(t, fmt.Sprint("an import of ", n.collections, " collections"), func(r *rig) {
		r.opts.Path = "/demo/{page}/links"
		file := "page,slug\n"
		for i := range 5 * n.collections {
			file += fmt.Sprintf("p%d,k%d\n", i/5, i%5)
		}
		r.slowly()
		r.sync(file).is(fmt.Sprint(5*n.collections, " done")).takesAtMost(7*n.collections + 10)
	})
	for name, remove := range map[string]func(*rig, string){
		"deleted":  func(r *rig, id string) { r.server.Put(id, nil) },
		"archived": func(r *rig, id string) { r.server.Edit(id, `{"visible":false}`) },
	} {
		scene(t, fmt.Sprint("half of ", n.halved, " ", name), func(r *rig) {
			r.server.HidesInvisible = true
			r.seedNumbered(n.halved)
			for i := 1; i <= n.halved; i += 2 {
				remove(r, fmt.Sprint("r", i))
			}
			r.sync(numbered(n.halved, "old"), deleting).is("0 done").takesAtMost(n.halved/100 + 1)
		})
	}
}

func playOneEdit(t *testing.T, rows int) {
	scene(t, fmt.Sprint("one edit in ", rows), func(r *rig) {
		r.seedNumbered(rows)
		r.slowly()
		r.sync(r.edited(numbered(rows, "old"), "old", "new")).is("1 done").takesAtMost(rows/50 + 5)
	})
}
