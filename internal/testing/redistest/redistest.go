// Package redistest runs a real redis-server for a test, on a free loopback port.
//
// Where none is installed the test is skipped, unless the environment has
// HARBORKIT_REQUIRE_REDIS=1, which makes that a failure.
package redistest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const requireVar = "HARBORKIT_REQUIRE_REDIS"

// A Server is a redis-server that saves nothing, and is killed when its test
// ends. Its methods must be called from the test's goroutine.
type Server struct {
	tb      testing.TB
	program string
	args    []string
	port    int
	process *os.Process
	exited  chan struct{}
}

// Start starts a server, with any further arguments, and waits until it is ready.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		if os.Getenv(requireVar) == "1" {
			tb.Fatalf("%s=1, but %v", requireVar, err)
		}
		tb.Skipf("skipped for lack of Redis: %v", err)
	}
	s := &Server{tb: tb, program: program, args: args}
	for range 5 { // Another program may take the port first.
		s.port = FreePort(tb)
		if err = s.launch(); err == nil {
			return s
		}
	}
	tb.Fatal(err)
	return nil
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(tb testing.TB) int {
	tb.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err == nil {
		err = l.Close()
	}
	if err != nil {
		tb.Fatal(err)
	}
	return l.Addr().(*net.TCPAddr).Port
}

// Addr returns the server's host and port, which a restart does not change.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// Client returns a new client with default options, which is closed when the test ends.
func (s *Server) Client() *goredis.Client {
	c := goredis.NewClient(&goredis.Options{Addr: s.Addr()})
	s.tb.Cleanup(func() { _ = c.Close() })
	return c
}

// Stop kills the server, if it is running, and its data is lost.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Kill() // It may have exited already.
		<-s.exited
		s.process = nil
	}
}

// Restart stops the server if it is running, and starts an empty one at the same address.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	if err := s.launch(); err != nil {
		s.tb.Fatal(err)
	}
}

// launch starts the process, and waits until its log says that it is ready. It does not try the port, since
// whatever responds on the port may be another program.
func (s *Server) launch() error {
	dir := s.tb.TempDir()
	s.tb.Cleanup(s.Stop) // before the directory is removed
	logFile := filepath.Join(dir, "log")
	cmd := exec.Command(s.program, append([]string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(s.port), "--save", "", "--dir", dir, "--logfile", logFile,
	}, s.args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process = cmd.Process
	s.exited = exited
	go func() {
		_ = cmd.Wait() // It ends by being killed.
		close(exited)
	}()

	giveUp := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
	defer giveUp.Stop()
	for {
		select {
		case <-exited:
			log, _ := os.ReadFile(logFile)
			return fmt.Errorf("redis-server did not start: %s%s", &stderr, log)
		case <-time.After(5 * time.Millisecond):
			if log, _ := os.ReadFile(logFile); bytes.Contains(log, []byte("Ready to accept connections")) {
				return nil
			}
		}
	}
}
