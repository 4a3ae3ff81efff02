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
)

// socketsBesides lists this process's sockets, but for the known ones.
func socketsBesides(t *testing.T, known []string) (sockets []string) {
	t.Helper()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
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
	must(t, err)
	session.SetModel(heddletest.Always(heddletest.Say("done")))
	result, err := prompt(t, agent)
	must(t, err)
	equal(t, "the reply", result.Text, "done")
	equal(t, "the agent's sockets", socketsBesides(t, before), nil)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	equal(t, "sockets once there is a listener", len(socketsBesides(t, before)), 1)
}
