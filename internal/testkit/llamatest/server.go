// Package llamatest runs llama.cpp's real server, on a tiny generated model
// ([Start]) or on a small trained one ([StartTrained]).
//
// Offered tools, the generated model calls [ToolName] on [ToolPath]. After that
// call's result, or without tools, it says [Answer]. All else is the server's
// own: streaming, call parsing, usage, the prompt cache and overflow errors. A
// byte of its prompt is about one token.
package llamatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/testkit/testenv"
)

const (
	defaultContextSize = 16384
	startTimeout       = 2 * time.Minute
	startAttempts      = 3
)

var errExited = errors.New("llama-server exited")

// Options configures a server. The zero value works.
type Options struct {
	// ContextSize is the model's window in tokens, which the server rounds up
	// to a multiple of 256. The default is 16,384.
	ContextSize int
	// Args are further arguments for llama-server.
	Args []string
}

// Server is a running llama-server. It answers one request at a time.
type Server struct {
	// URL has no path. The server has /v1/chat/completions, /v1/responses and /v1/messages.
	URL string

	logPath string
}

// Start runs a server on a free loopback port until the test ends. It skips the
// test if llama-server is not installed.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	return serve(t, writeModel(t, Model()), options)
}

func writeModel(t testing.TB, data []byte) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "model.gguf")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func serve(t testing.TB, modelPath string, options Options) *Server {
	t.Helper()
	program := testenv.Program(t, "llama-server")
	args := append([]string{
		"--model", modelPath, "--ctx-size", strconv.Itoa(cmp.Or(options.ContextSize, defaultContextSize)),
		"--jinja", "--offline", "--parallel", "1", "--threads", "1", "--threads-batch", "1",
	}, options.Args...)
	server := &Server{logPath: filepath.Join(t.TempDir(), "server.log")}
	for attempt := 1; ; attempt++ {
		err := server.launch(t, program, args)
		if err == nil {
			return server
		}
		// Another process may have taken the port before the server could.
		if !errors.Is(err, errExited) || attempt == startAttempts {
			t.Fatalf("%v\n%s", err, server.Log())
		}
	}
}

// Log returns what the server has printed so far.
func (s *Server) Log() string {
	data, err := os.ReadFile(s.logPath)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (s *Server) launch(t testing.TB, program string, args []string) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	log, err := os.Create(s.logPath)
	if err != nil {
		return err
	}
	defer log.Close()

	// Not the test's context, which ends before cleanups that may still need the server.
	ctx, stop := context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, program, append(args, "--host", "127.0.0.1", "--port", port)...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		stop()
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // the log says why
		close(exited)
	}()
	t.Cleanup(func() {
		stop()
		<-exited
	})
	s.URL = "http://127.0.0.1:" + port
	return s.awaitReady(exited)
}

// awaitReady trusts the port only once this server's log says that it has it.
func (s *Server) awaitReady(exited <-chan struct{}) error {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	deadline := time.After(startTimeout)
	for {
		select {
		case <-exited:
			return errExited
		case <-deadline:
			return fmt.Errorf("llama-server was not ready after %s", startTimeout)
		case <-time.After(20 * time.Millisecond):
		}
		if !strings.Contains(s.Log(), s.URL) {
			continue
		}
		if response, err := client.Get(s.URL + "/health"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
	}
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
