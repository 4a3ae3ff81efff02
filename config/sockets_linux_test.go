package config_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// socketsBesides lists this process's sockets, but for the known ones.
func socketsBesides(t *testing.T, known []string) (sockets []string) {
	t.Helper()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	expect.NoError(t, err)
	for _, descriptor := range descriptors {
		// A descriptor that has closed since has no target.
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "socket:") && !slices.Contains(known, target) {
			sockets = append(sockets, target)
		}
	}
	return sockets
}

func TestAnAgentOpensNoPort(t *testing.T) {
	project(t, nil)
	before := socketsBesides(t, nil)
	agent := open(t, load(t, minimal+"memory: true\ntodo: true", config.Overrides{}), config.OpenOptions{}).Agent
	session, err := agent.Sessions().Open(t.Context(), "s1")
	expect.NoError(t, err)
	session.SetModel(heddletest.Always(heddletest.Say("done")))
	result, err := prompt(t, agent)
	expect.NoError(t, err)
	expect.Equal(t, result.Text, "done", "the reply")
	expect.Equal(t, socketsBesides(t, before), nil, "the agent's sockets")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	expect.Equal(t, len(socketsBesides(t, before)), 1, "sockets once there is a listener")
}
