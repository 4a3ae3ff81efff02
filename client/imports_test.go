package client_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

func TestLinksNoServerCode(t *testing.T) {
	imports := string(expect.Value(exec.Command(testenv.Program(t, "go"), "list", "-deps", ".").Output())(t))
	expect.Equal(t, strings.Contains(imports, "heddle/internal/api"), true)
	for _, name := range []string{"huma", "jrpc2", "heddle/server", "sqlite"} {
		if strings.Contains(imports, name) {
			t.Errorf("the client links %s", name)
		}
	}
}
