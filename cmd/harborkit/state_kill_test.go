//go:build realtime && unix

package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
)

const (
	replicas     = 3
	replicaItems = 2000
	replicaKills = 10
)

// A chore is a command that every replica runs again and again, until one gets to its end.
type chore struct {
	name, line  string
	file, input string
	progress    func() int // counts its records on the server
	endCode     int        // the exit code of a run that gets to the end
	finished    atomic.Bool
}

// A process is one run of a chore, in an empty folder and with an empty cache.
type process struct {
	name   string // its application_name in the database
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

// A cluster runs chores on replicas that share only a database and a workspace.
type cluster struct {
	*killer
	database *pgtest.Server
	url      string
	db       *sql.DB
	started  atomic.Int32
	all      sync.Map // of *process, by name
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{killer: newKiller(t), database: pgtest.Start(t)}
	c.url = c.database.URL()
	c.db = pgtest.Open(t, c.url)
	t.Setenv("HARBORKIT_STATE", c.url)
	c.run(exitOK, "run - --journal empty") // It makes the tables.
	// So that the test can tell which process has a turn.
	c.sql(c.url, `ALTER TABLE harborkit_leases ADD process text;
		CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			NEW.process = current_setting('application_name');
			RETURN NEW;
		END $$;
		CREATE TRIGGER sign BEFORE INSERT OR UPDATE OF holder ON harborkit_leases FOR EACH ROW EXECUTE FUNCTION sign()`)
	return c
}

func (c *cluster) start(ctx context.Context, ch *chore) (*process, error) {
	p := &process{name: fmt.Sprint(ch.name, c.started.Add(1)), cmd: c.command(ch.line), exited: make(chan struct{})}
	p.cmd.Dir = c.TempDir()
	p.cmd.Env = append(p.cmd.Env, "HARBORKIT_CACHE_DIR="+c.TempDir(), "HARBORKIT_STATE="+c.url+"&application_name="+p.name)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if err := os.WriteFile(filepath.Join(p.cmd.Dir, ch.file), []byte(ch.input), 0o600); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	c.all.Store(p.name, p)
	go func() {
		defer close(p.exited)
		defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()
		_ = p.cmd.Wait() // Its exit code is judged by whoever waits for it.
	}()
	return p, nil
}

// replica runs a chore as a scheduler would: again after a kill, or after exit code 3.
func (c *cluster) replica(ctx context.Context, ch *chore) {
	for ctx.Err() == nil && !ch.finished.Load() {
		p, err := c.start(ctx, ch)
		if err != nil {
			c.Error(err)
			return
		}
		<-p.exited
		switch code := p.cmd.ProcessState.ExitCode(); code {
		case -1, exitTryLater:
			time.Sleep(200*time.Millisecond + rand.N(600*time.Millisecond))
		case ch.endCode:
			ch.finished.Store(true)
		default:
			c.Errorf("%s exited with %d:\n%s", p.name, code, &p.output)
			ch.finished.Store(true)
		}
	}
}

// await polls until something holds, or fails the test.
func (c *cluster) await(ctx context.Context, what string, holds func() bool) {
	for ctx.Err() == nil {
		if holds() {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
	c.Errorf("waited in vain until %s", what)
}

// holder returns the process that has a chore's turn, or nil.
func (c *cluster) holder(ch *chore) *process {
	var name string
	_ = c.db.QueryRow(`SELECT process FROM harborkit_leases WHERE holder IS NOT NULL AND expires > now() AND starts_with(process, $1)`,
		ch.name).Scan(&name) // There may be none, or the database may be down.
	p, _ := c.all.Load(name)
	holder, _ := p.(*process)
	return holder
}

// awaitProgress returns once a chore has n more records than now, or has finished.
func (c *cluster) awaitProgress(ctx context.Context, ch *chore, n int) {
	want := ch.progress() + n
	c.await(ctx, ch.name+" has got further", func() bool { return ch.progress() >= want || ch.finished.Load() })
}

// freezeAndWake stops the process that has a chore's turn, and wakes it when another has taken over
// and done the items that it was about to send. Its lease runs out in real time.
func (c *cluster) freezeAndWake(ctx context.Context, ch *chore) {
	p := c.holder(ch)
	if p == nil {
		c.Errorf("nobody has the turn of %s", ch.name)
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGSTOP)
	frozen := time.Now()
	c.await(ctx, "another has the turn of "+ch.name, func() bool {
		successor := c.holder(ch)
		return successor != nil && successor != p
	})
	c.Logf("%s: the frozen process lost its turn after %v", ch.name, time.Since(frozen).Round(100*time.Millisecond))
	c.awaitProgress(ctx, ch, 5*workers)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
	<-p.exited
	if code := p.cmd.ProcessState.ExitCode(); code != exitTryLater || !strings.Contains(p.output.String(), "lost its turn") {
		c.Errorf("the woken %s exited with %d:\n%s", p.name, code, &p.output)
	}
}

// killHolder kills whichever process has a chore's turn, and returns it once its requests have ended.
// It returns nil if the test has failed.
func (c *cluster) killHolder(ctx context.Context, ch *chore) *process {
	var p *process
	c.await(ctx, ch.name+" is running", func() bool {
		p = c.holder(ch)
		return p != nil || ch.finished.Load()
	})
	if p == nil {
		c.Errorf("%s ended before its kills", ch.name)
		return nil
	}
	time.Sleep(rand.N(30 * time.Millisecond))
	_ = p.cmd.Process.Kill()
	<-p.exited
	time.Sleep(200 * time.Millisecond) // for its last statement to end
	c.drain()
	return p
}

// endLeases makes the leases of a dead process run out, some time ago.
func (c *cluster) endLeases(p *process, ago time.Duration) {
	_, err := c.db.Exec(`UPDATE harborkit_leases SET expires = now() - make_interval(secs => $2) WHERE process = $1`, p.name, ago.Seconds())
	if err != nil {
		c.Error(err)
	}
}

// killAtRandom kills a chore several times. To save a minute for each kill, it then
// dates back the dead process's leases, and the writes in a sync's history.
func (c *cluster) killAtRandom(ctx context.Context, ch *chore) {
	for range replicaKills {
		c.awaitProgress(ctx, ch, 1+rand.N(100))
		p := c.killHolder(ctx, ch)
		if p == nil {
			return
		}
		_, err := c.db.Exec(`UPDATE harborkit_pieces SET data = convert_to(regexp_replace(convert_from(data, 'UTF8'), $2, $3, 'g'), 'UTF8')
			WHERE key = sha256($1)`, []byte(ch.name+".history"), historyYear, longAgo)
		if err != nil {
			c.Error(err)
		}
		c.endLeases(p, time.Minute)
	}
}

// killBeforeALateCreate kills a sync while the server sits on one of its creates, which takes
// effect 20 s later. Nothing is dated back, so the successor must really wait, or double it.
func (c *cluster) killBeforeALateCreate(ctx context.Context, ch *chore) {
	c.awaitProgress(ctx, ch, 1)
	// The fake answers only after the Delay, so the process dies with no response.
	c.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: demoPath, Late: 20 * time.Second, Delay: 20 * time.Second, Drop: true})
	c.await(ctx, "a create is held up", func() bool { return c.harbor.UnfiredFaults() == nil || ch.finished.Load() })
	if p := c.killHolder(ctx, ch); p != nil {
		c.endLeases(p, 0)
	}
}

// each runs a step for all chores at once.
func each(ctx context.Context, chores []*chore, step func(context.Context, *chore)) {
	var steps sync.WaitGroup
	for _, ch := range chores {
		steps.Go(func() { step(ctx, ch) })
	}
	steps.Wait()
}

// weather runs a job and a sync to their ends, through a freeze, a crash of the database, and kills.
func (c *cluster) weather(job, rows *chore) {
	ctx, cancel := context.WithTimeout(c.Context(), 5*time.Minute)
	defer cancel()
	var running sync.WaitGroup
	defer running.Wait() // A process that was killed now would leave its lease behind.
	chores := []*chore{job, rows}
	goOn := func(ctx context.Context, ch *chore) { c.awaitProgress(ctx, ch, 5*workers) }

	c.slow.Store(true) // So that neither finishes while the test waits for the other.
	for _, ch := range chores {
		for range replicas {
			running.Go(func() { c.replica(ctx, ch) })
		}
	}
	each(ctx, chores, goOn)

	c.harbor.SetSkew(time.Until(time.Now().Truncate(time.Minute).Add(35 * time.Second))) // The minute has 25 s left.
	c.harbor.Spend(1 << 30)                                                              // Everyone waits for the next.
	time.Sleep(time.Second)
	each(ctx, chores, c.freezeAndWake)

	c.database.Stop()
	time.Sleep(2 * time.Second)
	c.database.Restart()
	each(ctx, chores, goOn)

	c.slow.Store(false)
	each(ctx, chores, c.killAtRandom)
	c.killBeforeALateCreate(ctx, rows)
	each(ctx, chores, func(ctx context.Context, ch *chore) { c.await(ctx, ch.name+" has finished", ch.finished.Load) })
}

// postChore returns a job of POSTs, and a function that counts the copies of each on the server.
func (c *cluster) postChore() (job *chore, copies func() map[int]int) {
	const paths = 8 // Several, since the calls to one go singly.
	var collections []*fake.Collection
	for i := range paths {
		collections = append(collections, c.harbor.Collection(fmt.Sprint("/posts/", i)))
	}
	job = &chore{name: "job", line: "run calls.jsonl --journal nightly --foreground", file: "calls.jsonl"}
	job.endCode = exitFailed // for its unknown items, which the test then looks at
	for n := 1; n <= replicaItems; n++ {
		job.input += fmt.Sprintf(`{"method":"POST","path":"/posts/%d","body":{"n":%d}}`+"\n", n%paths, n)
	}
	job.progress = func() (n int) {
		for _, collection := range collections {
			n += len(collection.Records())
		}
		return n
	}
	return job, func() map[int]int {
		times := map[int]int{}
		for _, collection := range collections {
			for _, record := range collection.Records() {
				times[decode[struct{ N int }](c.T, string(record)).N]++
			}
		}
		return times
	}
}

// syncChore returns a sync of 1,700 creates, 300 updates and 100 deletes. Its base, from a first
// sync that wrote nothing, has the chore's name.
func (c *cluster) syncChore() *chore {
	const updates, deletes = 300, 100
	c.records = c.harbor.Collection(demoPath)
	for n := range updates + deletes {
		c.seed(fmt.Sprintf(`{"slug":"k%d","title":"old"}`, n))
	}
	rows := &chore{name: "links", line: syncLinks + " --base links", file: "links.csv", input: linkRows(0, updates+deletes, "old")}
	first, err := c.start(c.Context(), rows)
	c.must(err)
	<-first.exited
	if !first.cmd.ProcessState.Success() {
		c.Fatalf("the first sync: %s", &first.output)
	}

	rows.line = "sync links.csv --base links --unordered --foreground --delete --max-deletes 100"
	rows.input = linkRows(deletes, deletes+replicaItems, "new")
	rows.progress = func() int { return c.countTitled("new") }
	return rows
}

func TestReplicasWithNoDiskLoseAndDoubleNothing(t *testing.T) {
	c := newCluster(t)
	job, copies := c.postChore()
	rows := c.syncChore()
	before := c.links()
	c.weather(job, rows)

	// This process is the fourth, and has run neither.
	c.wantLinks(linksIn(rows.input))
	c.run(exitOK, "undo links.csv --base links --foreground").shows("2100 done")
	c.wantLinks(before)

	c.write(job.file, job.input)
	unknown := c.unknownLines(exitFailed, job.line)
	times := copies()
	for n := 1; n <= replicaItems; n++ {
		if times[n] > 1 || times[n] == 0 && !unknown[n] {
			t.Errorf("line %d was applied %d times, and is reported as unknown: %v", n, times[n], unknown[n])
		}
	}
	if len(unknown) > replicaKills*workers {
		t.Errorf("%d kills left %d calls unknown", replicaKills, len(unknown))
	}
	t.Logf("%d processes; %d of %d calls are unknown", c.started.Load(), len(unknown), replicaItems)
}
