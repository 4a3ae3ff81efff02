package main

import (
	"debug/elf"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

const repository = "../.."

// linesOf returns the lines of a file in the repository, continued ones joined, without comments.
func linesOf(t *testing.T, name string) []string {
	text := string(expect.Value(os.ReadFile(filepath.Join(repository, name)))(t))
	lines := strings.Split(strings.ReplaceAll(text, "\\\n", ""), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' })
}

// buildContext copies the repository as a container engine would, without what .dockerignore names.
func buildContext(t *testing.T) string {
	patterns, copied := linesOf(t, ".dockerignore"), t.TempDir()
	expect.NoError(t, fs.WalkDir(os.DirFS(repository), ".", func(path string, entry fs.DirEntry, err error) error {
		ignored := slices.ContainsFunc(patterns, func(pattern string) bool {
			if name, anywhere := strings.CutPrefix(pattern, "**/"); anywhere {
				return expect.Value(filepath.Match(name, filepath.Base(path)))(t)
			}
			return expect.Value(filepath.Match(pattern, path))(t)
		})
		switch {
		case err != nil:
			return err
		case entry.IsDir() && ignored:
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(copied, path), 0o755)
		case ignored:
			return nil
		}
		return os.WriteFile(filepath.Join(copied, path), expect.Value(os.ReadFile(filepath.Join(repository, path)))(t), 0o644)
	}))
	return copied
}

// With no engine, the Containerfile's commands run as written, but for two things:
// a temporary folder stands for the root, and a free port on loopback for 5314.
func TestTheContainerfileBuildsAServerThatRuns(t *testing.T) {
	t.Parallel()
	last := map[string]string{}
	for _, line := range linesOf(t, "Containerfile") {
		name, arguments, _ := strings.Cut(line, " ")
		last[name] = arguments
	}
	expect.Contains(t, strings.Join(linesOf(t, "go.mod"), "\n"), "\ngo "+strings.Fields(strings.SplitN(linesOf(t, "Containerfile")[0], ":", 2)[1])[0]+".")
	if user, _, _ := strings.Cut(last["USER"], ":"); expect.Value(strconv.Atoi(user))(t) == 0 {
		t.Error("the image runs as root")
	}

	image := bintest.NewProject(t)
	root := image.Dir
	build := exec.Command("sh", "-c", strings.NewReplacer(" /out/", " "+root+"/", " /owned/", " "+root+"/").Replace(last["RUN"]))
	build.Dir = buildContext(t)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	inImage := func(list string, address *strings.Replacer) (words []string) {
		expect.NoError(t, json.Unmarshal([]byte(list), &words))
		for i, word := range words {
			if words[i] = address.Replace(word); strings.HasPrefix(word, "/") {
				words[i] = root + word
			}
		}
		return words
	}
	start := func(words []string) *bintest.Process {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env = root+last["WORKDIR"], strings.Fields(strings.ReplaceAll(last["ENV"], "=/", "="+root+"/"))
		return image.Launch(cmd)
	}
	anyPort := strings.NewReplacer(":"+last["EXPOSE"], "127.0.0.1:0")
	entry := append(inImage(last["ENTRYPOINT"], anyPort), inImage(last["CMD"], anyPort)...)
	binary := expect.Value(elf.Open(entry[0]))(t)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary needs a dynamic loader, which the image lacks")
	}
	start(entry).Wait().Expect(exitUsage, "agent.yaml: there is no such file")

	model := echo()
	defer model.Close()
	image.Write(last["WORKDIR"]+"/agent.yaml", "model: {name: test, base_url: "+strconv.Quote(model.URL)+"}\n")
	server := start(entry)
	server.Await("Console:")
	announced := strings.Fields(server.Stdout()) // HTTP: URL Token: TOKEN
	_, check, _ := strings.Cut(last["HEALTHCHECK"], " CMD ")
	health := inImage(check, strings.NewReplacer("http://127.0.0.1:"+last["EXPOSE"], announced[1]))
	if !strings.HasPrefix(health[len(health)-1], announced[1]) {
		t.Fatalf("the health check %s does not ask the exposed port", check)
	}
	start(health).Wait().Expect(0, "ok")
	ctx, session := remoteSession(t, announced[1], announced[3])
	run := expect.Value(session.Prompt(ctx, heddle.Text("hello")))(t)
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "echo hello", "the reply")

	expect.Equal(t, last["STOPSIGNAL"], "SIGTERM")
	server.Signal(syscall.SIGTERM)
	server.Wait().Expect(0)
	stores := expect.Value(filepath.Glob(inImage(last["VOLUME"], anyPort)[0] + "/stores/*/sessions.db"))(t)
	expect.Equal(t, len(stores), 1, "the stores in the volume")
	expect.Equal(t, len(expect.Value(os.ReadDir(root+last["WORKDIR"]))(t)), 1, "the files in the agent's folder, which may be read-only")
}

func TestHealthFailsUnlessTheServerSaysOK(t *testing.T) {
	t.Parallel()
	project := bintest.NewProject(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang-up" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "the store is down", http.StatusServiceUnavailable)
	}))
	defer server.Close()
	project.Run("health", server.URL).Expect(exitFailed, "503", "the store is down")
	project.Run("health", server.URL+"/hang-up").Expect(exitFailed, "EOF")
	project.Run("health", "healthz").Expect(exitUsage, "one URL")
	project.Run("health").Expect(exitUsage, "one URL")
}
