// Package pgtest runs a real PostgreSQL for a test, in a temporary folder and on a free loopback port.
//
// Where none is installed the test is skipped, unless the environment has
// HARBORKIT_REQUIRE_POSTGRES=1, which makes that a failure.
//
// A server takes about a second to start, so share one among subtests, and give each a [Server.Schema].
package pgtest

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/harborkit/harborkit/internal/testing/redistest"
)

const requireVar = "HARBORKIT_REQUIRE_POSTGRES"

// Password is that of the superuser, "admin".
const Password = "pgtest-password"

// debianPrograms is where Debian installs the server, which is not on the PATH.
var debianPrograms = "/usr/lib/postgresql/*/bin/initdb"

// A Server is a PostgreSQL that is stopped and removed when its test ends. It does not wait
// for the disk, unless it is given the setting "fsync=on". Stop and Restart must be called
// from the test's goroutine.
type Server struct {
	tb       testing.TB
	programs string // the folder of initdb and postgres
	dir      string
	settings []string
	port     int
	process  *os.Process
	exited   chan struct{}
}

// Start starts a server, with any further settings such as "fsync=on", and waits until it is ready.
func Start(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	programs, err := findPrograms()
	if err != nil {
		if os.Getenv(requireVar) == "1" {
			tb.Fatalf("%s=1, but %v", requireVar, err)
		}
		tb.Skipf("skipped for lack of PostgreSQL: %v", err)
	}
	dir, err := os.MkdirTemp("", "pgtest-") // The server's user may be unable to enter a tb.TempDir.
	must(tb, err)
	s := &Server{tb: tb, programs: programs, dir: dir, settings: settings}
	tb.Cleanup(func() {
		s.Stop()
		must(tb, os.RemoveAll(dir))
	})
	must(tb, s.initialize())
	for range 5 { // Another program may take the port first.
		s.port = redistest.FreePort(tb)
		err = s.launch()
		if err == nil {
			break
		}
	}
	must(tb, err)
	return s
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func findPrograms() (dir string, err error) {
	initdb, err := exec.LookPath("initdb")
	if found, _ := filepath.Glob(debianPrograms); err != nil && len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return filepath.Dir(initdb), err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = processAttributes()
	return cmd
}

func (s *Server) initialize() error {
	if err := handOver(s.dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	out, err := s.command("initdb", "--username=admin", "--pwfile=password", "--auth=password",
		"--no-sync", "--no-locale", "--encoding=UTF8", "--wal-segsize=1").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	return nil
}

// launch goes by the server's own log, since whatever responds on the port may be another program.
func (s *Server) launch() error {
	args := []string{"-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-c", "fsync=off", "-c", "shared_buffers=32MB"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	logFile, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer logFile.Close() //nolint:errcheck // Only the server writes it.
	cmd := s.command("postgres", args...)
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process = cmd.Process
	s.exited = exited
	go func() {
		_ = cmd.Wait() // It ends by a signal.
		close(exited)
	}()

	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	for {
		select {
		case <-exited:
			log, _ := os.ReadFile(logFile.Name())
			return fmt.Errorf("postgres did not start: %s", log)
		case <-time.After(5 * time.Millisecond):
			if log, _ := os.ReadFile(logFile.Name()); bytes.Contains(log, []byte("ready to accept connections")) {
				return nil
			}
		}
	}
}

// Stop ends the server as a crash would, if it is running. What it has committed stays.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	if s.process.Signal(syscall.SIGQUIT) != nil {
		_ = s.process.Kill() // Windows has no such signal, or it has exited already.
	}
	<-s.exited
	s.process = nil
}

// Restart stops the server if it is running, and starts it again at the same address.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	must(s.tb, s.launch())
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// URL returns the superuser's address of the database "postgres". It has a query, so more parameters can be added.
func (s *Server) URL() string {
	return "postgres://admin:" + Password + "@" + s.Addr() + "/postgres?sslmode=disable"
}

// Schema makes an empty schema, and returns a URL that works in it.
func (s *Server) Schema(tb testing.TB) (url string) {
	tb.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	db := Open(tb, s.URL())
	_, err := db.Exec("CREATE SCHEMA " + name)
	must(tb, err)
	must(tb, db.Close())
	return s.URL() + "&search_path=" + name
}

// Bridge returns a bridge to an empty schema. Call it outside any bubble.
func (s *Server) Bridge(tb testing.TB) *Bridge {
	tb.Helper()
	return newBridge(tb, Open(tb, s.Schema(tb)))
}

// Relay starts a relay whose round trip takes the given time. It stops when the test ends.
func (s *Server) Relay(tb testing.TB, roundTrip time.Duration) *Relay {
	tb.Helper()
	return startRelay(tb, s.Addr(), roundTrip)
}

// Open returns a pool of connections through pgx, which is closed when the test ends.
func Open(tb testing.TB, url string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("pgx", url)
	must(tb, err)
	tb.Cleanup(func() { _ = db.Close() }) // The server may be gone.
	return db
}
