//go:build unix

package files

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
)

// guarded returns a workspace in which only .env.example and agent.yaml may be seen.
func guarded(t *testing.T) *Workspace {
	t.Helper()
	content := map[string]string{"ws/.env.example": "secret=", "ws/agent.yaml": "config", "ws/.git/config": "git"}
	for _, name := range []string{"outside", "ws-sibling/f", "ws/vault", "ws/.ENV.Local", "ws/prod.env", "ws/.envrc", "ws/store/db", "ws/s.db", "ws/s.db-wal"} {
		content[name] = "secret"
	}
	top := tooltest.Folder(t, content)
	dir := filepath.Join(top, "ws")
	for link, target := range map[string]string{
		".env": "vault", "to-env": ".ENV.Local", "to-store": "store", "up": "..", "out": top + "/outside", "dangling": "../new",
		"to-new-env": ".env.new", "loop": "loop", "../alias": "ws",
	} {
		expect.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	expect.NoError(t, os.Link(dir+"/s.db", dir+"/hard"))
	w, err := New(Options{
		Workspace: top + "/alias",
		Hidden:    []string{top + "/alias/store", dir + "/s.db", dir + "/later"},
		Protected: []string{dir + "/agent.yaml", dir + "/mcp.json"},
	})
	expect.NoError(t, err)
	return w
}

func TestEveryToolRefusesWhatIsOutsideOrHidden(t *testing.T) {
	w := guarded(t)
	for want, paths := range map[string][]string{
		"outside the workspace": {"..", "../outside", w.dir + "-sibling/f", "up/outside", "out", "dangling", "a/../../outside"},
		"off limits": {
			".env", "./.env", ".Env", ".env.", ".env~", "sub/.env", ".ENV.Local", "prod.env", ".envrc", "vault", "to-env", "to-new-env",
			"store", "STORE/db", "store/new", "to-store/db", "up/ws/store/db", "s.db", "s.db-wal", "s.db-lock", "hard", "later/x",
		},
		"too many levels": {"loop"},
		"too long":        {strings.Repeat("x", 5000)},
	} {
		for _, path := range paths {
			for _, each := range w.Tools() {
				tooltest.Fails(t, each, args{"path": path, "pattern": ".", "old_text": "secret"}.Call(), want)
			}
			if preview := w.Write().Preview(t.Context(), args{"path": path}.Call()); !strings.Contains(preview, want) {
				t.Errorf("preview of %s: %q", path, preview)
			}
		}
	}
	wantOutput(t, w.List(), args{"recursive": true}, ".env.example\nagent.yaml\n")
	wantOutput(t, w.Grep(), args{"pattern": "secret", "include_ignored": true}, ".env.example:1:secret=\n")
}

func TestConfigAndGitAreReadOnly(t *testing.T) {
	w := guarded(t)
	expect.NoError(t, os.Symlink("agent.yaml", w.dir+"/to-config"))
	expect.NoError(t, os.Symlink(".git", w.dir+"/to-git"))
	for _, path := range []string{"agent.yaml", "Agent.YAML", "to-config", "mcp.json", ".git/config", ".GIT/hooks/x", "sub/.git", "to-git/config"} {
		for _, writer := range []tool.Tool{w.Write(), w.Edit()} {
			tooltest.Fails(t, writer, args{"path": path}.Call(), "is protected")
			if got, err := writer.Policy(t.Context(), args{"path": path}.Call()); got != tool.Deny || err == nil {
				t.Errorf("policy for %s: %s, %v", path, got, err)
			}
		}
	}
	wantOutput(t, w.Read(), args{"path": "to-config"}, "config")
	wantOutput(t, w.Read(), args{"path": ".git/config"}, "git")
}

func TestAWriteThroughALinkKeepsLinkAndMode(t *testing.T) {
	w := workspace(t, map[string]string{"run.sh": "old"})
	expect.NoError(t, os.Chmod(w.dir+"/run.sh", 0o773))
	expect.NoError(t, os.Symlink(w.dir+"/run.sh", w.dir+"/link"))
	wantOutput(t, w.Write(), args{"path": "link", "content": "new"}, "Changed run.sh.")
	wantOutput(t, w.Read(), args{"path": "link"}, "new")
	if info, err := os.Stat(w.dir + "/run.sh"); err != nil || info.Mode() != 0o773 {
		t.Errorf("got %v, %v", info, err)
	}
	resource := w.Edit().Resource(args{"path": "run.sh"}.Call().Arguments)
	for _, path := range []string{"link", "./x/../run.sh", w.dir + "/run.sh", "other"} {
		if got := w.Read().Resource(args{"path": path}.Call().Arguments); (got == resource) == (path == "other") {
			t.Errorf("%s is %q, and run.sh is %q", path, got, resource)
		}
	}
	expect.NoError(t, os.Chmod(w.dir+"/run.sh", 0o444))
	tooltest.Fails(t, w.Write(), args{"path": "run.sh"}.Call(), "read-only")
}

func TestANamedPipeBlocksNothing(t *testing.T) {
	w := workspace(t, nil)
	expect.NoError(t, syscall.Mkfifo(w.dir+"/.gitignore", 0o600))
	for _, each := range []tool.Tool{w.Read(), w.Grep(), w.Write(), w.Edit()} {
		tooltest.Fails(t, each, args{"path": ".gitignore"}.Call(), "not a regular file")
	}
	wantOutput(t, w.Grep(), args{"pattern": "x"}, "[No matches.]\n")
}

func TestUnusableWorkspaces(t *testing.T) {
	dir := tooltest.Folder(t, map[string]string{"file": ""})
	for want, options := range map[string]Options{
		"no such file": {Workspace: dir + "/missing"}, "not a folder": {Workspace: dir + "/file"},
		"hidden folder": {Workspace: dir, Hidden: []string{filepath.Dir(dir)}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
