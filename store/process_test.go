package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

// childTimeout ends a child that hangs.
const childTimeout = 4 * time.Minute

// A child is a process that runs a job. It is killed when its test ends.
type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Writer
	notes  *json.Decoder
	stderr bytes.Buffer
}

// spawn returns a child that has made its client and waits for a nudge.
func spawn(t *testing.T, j job) *child {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	text, err := json.Marshal(j)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), childTimeout)
	t.Cleanup(cancel)

	c := &child{t: t, cmd: exec.CommandContext(ctx, program)}
	c.cmd.Env = append(os.Environ(), jobVar+"="+string(text))
	c.cmd.Stderr = &c.stderr
	c.input, err = c.cmd.StdinPipe()
	must(t, err)
	stdout, err := c.cmd.StdoutPipe()
	must(t, err)
	c.notes = json.NewDecoder(stdout)
	must(t, c.cmd.Start())
	t.Cleanup(c.kill)
	c.expect(ready)
	return c
}

// nudge starts the job, or the second time, tells it to stop.
func (c *child) nudge() *child {
	c.t.Helper()
	_, err := c.input.Write([]byte{0})
	must(c.t, err)
	return c
}

// expect returns the child's next note, which must be on that topic.
func (c *child) expect(want topic) (n note) {
	c.t.Helper()
	if err := c.notes.Decode(&n); err != nil || n.What != want {
		c.kill()
		c.t.Fatalf("the child said %+v (%v), want %q\n%s", n, err, want, &c.stderr)
	}
	return n
}

// finish waits for the job to end with no call lost, and returns its warnings of the store.
func (c *child) finish() (warnings []string) {
	c.t.Helper()
	for n := (note{}); c.notes.Decode(&n) == nil; {
		switch n.What {
		case failed, heldBack:
			c.t.Errorf("a call failed: %s", n.Text)
		case warned:
			warnings = append(warnings, n.Text)
		}
	}
	if err := c.cmd.Wait(); err != nil {
		c.t.Errorf("the child ended with %v\n%s", err, &c.stderr)
	}
	return warnings
}

// kill sends SIGKILL, or its like on Windows, and waits for the child to be gone.
func (c *child) kill() {
	_ = c.cmd.Process.Kill() // It may have ended already.
	_ = c.cmd.Wait()
}

func TestANewProcessFindsTheHourSpentAndSendsNothing(t *testing.T) {
	for _, k := range []kind{inFiles, inRedis} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			service := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
			service.SetSkew(-10 * time.Minute)
			server := httptest.NewServer(service)
			t.Cleanup(server.Close)
			p, start := k.place(t), time.Now()
			spawn(t, job{Task: uploadFile, Place: p, URL: server.URL, Workers: 1, Calls: 50, Burst: true}).nudge().finish()

			// With a deadline it says when it could go on. Without one it waits.
			for want, deadline := range map[topic]time.Duration{heldBack: time.Minute, waiting: 0} {
				late := spawn(t, job{Task: uploadFile, Place: p, URL: server.URL, Workers: 1, Calls: 1, Deadline: deadline})
				wait := late.nudge().expect(want).Wait
				// A Date header is rounded down, so the client allows for up to 2 s more.
				if least, most := time.Hour-time.Since(start), time.Hour+2*time.Second; wait < least || wait > most {
					t.Errorf("%s for %v, want %v to %v", want, wait, least, most)
				}
			}
			if got := service.Stats(); got != (fake.Stats{Requests: 50}) {
				t.Errorf("the service saw %+v, want the first process's 50 requests alone", got)
			}
		})
	}
}

func TestAProcessKilledInsideAnUpdateLeavesNoLock(t *testing.T) {
	for _, k := range []kind{inFiles, inRedis} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			p := k.place(t)
			store := p.store(t)
			write := func(within time.Duration) error {
				ctx, cancel := context.WithTimeout(t.Context(), within)
				defer cancel()
				return store.Update(ctx, "k", time.Hour, func([]byte) ([]byte, error) { return []byte("v"), nil })
			}
			holder := spawn(t, job{Task: holdStore, Place: p, Workers: 1, Calls: 1}).nudge()
			holder.expect(holding)
			if p.Dir != "" && write(50*time.Millisecond) == nil {
				t.Error("the directory's lock did not keep another process out")
			}
			holder.kill()
			must(t, write(10*time.Second))
		})
	}
}
