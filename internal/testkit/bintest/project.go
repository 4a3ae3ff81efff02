package bintest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// patience is how long a test waits for anything, on however busy a machine.
const patience = 2 * time.Minute

// Project is a folder to run the binary in, with a HEDDLE_HOME of its own.
type Project struct {
	Dir, Home string
	// Env is the whole environment of commands. It starts with no key and no proxy.
	Env []string

	t testing.TB
}

// NewProject returns an empty project that lasts as long as the test.
func NewProject(t testing.TB) *Project {
	p := &Project{Dir: t.TempDir(), Home: t.TempDir(), t: t}
	p.Env = []string{"HEDDLE_HOME=" + p.Home, "HOME=" + t.TempDir()}
	for _, name := range []string{"PATH", "SYSTEMROOT", "TMPDIR", "TMP"} {
		if value, ok := os.LookupEnv(name); ok {
			p.Env = append(p.Env, name+"="+value)
		}
	}
	return p
}

// Write creates a file in the project, with any folders that it needs.
func (p *Project) Write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

// Read returns a file of the project, or nothing if it does not exist.
func (p *Project) Read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(p.Dir, name))
	if err != nil && !os.IsNotExist(err) {
		p.t.Fatal(err)
	}
	return string(content)
}

// Command returns the binary's command, ready to adjust and pass to [Project.Launch].
func (p *Project) Command(args ...string) *exec.Cmd {
	p.t.Helper()
	cmd := exec.Command(Path(p.t), args...)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	return cmd
}

// Run runs the binary to its end, with nothing on stdin.
func (p *Project) Run(args ...string) Output {
	p.t.Helper()
	return p.Start(args...).Wait()
}

// Pipe is like Run, with input on stdin.
func (p *Project) Pipe(input string, args ...string) Output {
	p.t.Helper()
	cmd := p.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return p.Launch(cmd).Wait()
}

// Start starts the binary.
func (p *Project) Start(args ...string) *Process {
	p.t.Helper()
	return p.Launch(p.Command(args...))
}

// Launch starts cmd, captures the outputs that it has not set, and kills it when the test ends.
func (p *Project) Launch(cmd *exec.Cmd) *Process {
	p.t.Helper()
	process := &Process{t: p.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &process.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &process.stderr
	}
	cmd.WaitDelay = 10 * time.Second // an orphan may hold the pipes
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		defer close(process.done)
		_ = cmd.Wait() // the exit code says it all
	}()
	p.t.Cleanup(process.Kill)
	return process
}

// Process is a running binary.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Await waits until either output holds text.
func (p *Process) Await(text string) {
	p.t.Helper()
	expect.Eventually(p.t, "the output "+text, func() bool {
		p.t.Helper()
		exited := p.Exited()
		found := strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text)
		if exited && !found {
			p.t.Fatalf("heddle ended without printing %q\n%s", text, p.Wait())
		}
		return found
	})
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Kill ends the process as kill -9 does, and returns when it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

// Wait returns when the process has ended.
func (p *Process) Wait() Output {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("heddle %q did not end\nstdout: %s\nstderr: %s", p.cmd.Args[1:], p.Stdout(), p.Stderr())
	}
	return Output{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode(), t: p.t, args: p.cmd.Args[1:]}
}

// Output is how a process ended.
type Output struct {
	Stdout, Stderr string
	Code           int

	t    testing.TB
	args []string
}

func (o Output) String() string {
	return "heddle " + strings.Join(o.args, " ") + "\nstdout: " + o.Stdout + "\nstderr: " + o.Stderr
}

// Expect ends the test unless the exit code is code and each text is in one of the outputs.
func (o Output) Expect(code int, texts ...string) Output {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("exit code %d, want %d: %s", o.Code, code, o)
	}
	for _, text := range texts {
		if !strings.Contains(o.Stdout, text) && !strings.Contains(o.Stderr, text) {
			o.t.Fatalf("the output lacks %q: %s", text, o)
		}
	}
	return o
}

// JSON decodes stdout, which must be exactly one value.
func JSON[T any](o Output) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), &value); err != nil {
		o.t.Fatalf("%v: %s", err, o)
	}
	return value
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
