// Package pgtest runs a private PostgreSQL server on loopback for tests.
//
// Most tests take a database from the package's shared server with [URL], and
// have [Main] stop it. A test that stops a server starts its own with [Start].
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

// Server is a PostgreSQL server with a temporary data folder. It does not sync
// to disk, so its data survives its own crash but not the machine's.
type Server struct {
	programs, folder, password string
	port                       int
	attributes                 *syscall.SysProcAttr
	databases                  atomic.Int64

	process *os.Process // nil while stopped
	exited  chan struct{}
}

var shared struct {
	sync.Mutex
	server *Server
}

// Main runs a package's tests, stops the shared server, and returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		shared.server.remove()
	}
	return code
}

// URL returns a new, empty database on the shared server. The package's TestMain must call [Main].
func URL(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = newServer(t)
	}
	return shared.server.Database(t)
}

// Start starts a server that lasts until the test ends. It skips the test if PostgreSQL is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	s := newServer(t)
	t.Cleanup(s.remove)
	return s
}

func findPrograms(t testing.TB) string {
	t.Helper()
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(expect.Value(filepath.EvalSymlinks(initdb))(t)) // not every program has a link beside it
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		testenv.Missing(t, "PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql")
	}
	return filepath.Dir(debian[len(debian)-1])
}

func newServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{programs: findPrograms(t), password: rand.Text()}
	err := s.initialize()
	if err == nil {
		err = s.startOnFreePort()
	}
	if err == nil {
		return s
	}
	s.remove()
	if errors.Is(err, errors.ErrUnsupported) {
		testenv.Missing(t, "cannot run PostgreSQL here: %v", err)
	}
	t.Fatal(err)
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), append(args, "-D", "data")...)
	cmd.Dir, cmd.SysProcAttr = s.folder, s.attributes
	return cmd
}

func (s *Server) initialize() (err error) {
	if s.folder, err = os.MkdirTemp("", "pgtest"); err != nil {
		return err
	}
	passwordFile := filepath.Join(s.folder, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if s.attributes, err = unprivileged(s.folder, passwordFile); err != nil {
		return err
	}
	output, err := s.command("initdb", "--username=heddle", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) startOnFreePort() (err error) {
	for range 5 {
		// Below the ephemeral range, so that no client takes the port during a restart.
		s.port = 20_000 + mathrand.IntN(12_000)
		if err = s.start(); err == nil {
			break
		}
	}
	return err
}

func (s *Server) start() error {
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command("postgres", "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", "", "-F", "-N", "200", "-B", "32MB")
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log says more
		close(exited)
	}()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline) && !s.ready(); {
		select {
		case <-exited:
			deadline = time.Time{}
		case <-time.After(10 * time.Millisecond):
		}
	}
	if s.ready() {
		return nil
	}
	s.Crash()
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("postgres did not start:\n%s", output)
}

// ready reads the server's own word, since the port might be another program's.
func (s *Server) ready() bool {
	status, _ := os.ReadFile(filepath.Join(s.folder, "data", "postmaster.pid"))
	return strings.HasPrefix(string(status), fmt.Sprintln(s.process.Pid)) && strings.Contains(string(status), "\nready")
}

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it may have exited
		<-s.exited
		s.process = nil
	}
}

// Stop ends the server's connections and shuts it down cleanly.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash ends the server at once, so that it must recover from its log.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

// Restart stops the server if it runs, and returns when it serves the same data on the same port.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) remove() {
	s.Crash()
	_ = os.RemoveAll(s.folder) // it is temporary anyway
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://heddle:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}

// Database creates an empty database and returns its URL, which has a password and a query.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	ctx, name := context.Background(), fmt.Sprint("test", s.databases.Add(1))
	conn := s.connect(t)
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}
