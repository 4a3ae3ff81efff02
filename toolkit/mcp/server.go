package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/heddle/heddle/internal/text/dotenv"
)

// Server says how to reach one MCP server: by Command or by URL.
//
// All text but Name may hold ${NAME}, ${env:NAME} or ${NAME:-default}, which is
// filled in from the agent's env, or else the process's, each time the server is
// started. The plugin of a [heddle.Profile] has only the profile's env.
// Relative paths start from the project: the agent's path or, after
// [Load], the file's folder.
type Server struct {
	Name string

	// Command is a program that speaks MCP on its standard input and output.
	Command string
	Args    []string
	// Env, laid over the variables in EnvFile, is the program's environment. It
	// inherits only what any program needs, such as PATH and HOME.
	Env     map[string]string
	EnvFile string
	// Dir is the program's working directory. The default is the project.
	Dir string

	// URL is an endpoint for streamable HTTP.
	URL     string
	Headers map[string]string
	// SSE selects the older transport, HTTP with server-sent events.
	SSE bool

	// place is the file and line that declare the server, and project the file's folder.
	place, project string
}

// Check reports what would keep the server from starting with that agent's env,
// such as a variable that is not set or a program that is missing. It runs nothing.
func (s Server) Check(env map[string]string) error {
	_, err := s.resolve("", func(name string) (string, bool) {
		if value, set := env[name]; set {
			return value, true
		}
		return os.LookupEnv(name)
	})
	return s.blame(err)
}

// blame names the server in an error.
func (s Server) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case s.place == "":
		return fmt.Errorf("MCP server %q: %w", s.Name, err)
	default:
		return fmt.Errorf("%s: MCP server %q: %w", s.place, s.Name, err)
	}
}

func (s Server) checkShape() error {
	switch {
	case s.Name == "":
		return errors.New("it has no name")
	case s.Command == "" && s.URL == "":
		return errors.New(`it needs a "command" or a "url"`)
	case s.Command != "" && s.URL != "":
		return errors.New(`it has both a "command" and a "url"`)
	}
	return nil
}

// resolve returns the server with its variables filled in, its whole environment
// and its program's path. An error quotes no variable's value.
func (s Server) resolve(agentPath string, lookupEnv func(string) (string, bool)) (Server, error) {
	project, err := filepath.Abs(cmp.Or(s.project, agentPath))
	if err = cmp.Or(s.checkShape(), err); err != nil {
		return s, err
	}
	env := inherited()
	fill := filler{project: project, lookupEnv: lookupEnv}
	r := Server{
		Command: fill.text(s.Command), EnvFile: fill.text(s.EnvFile), Dir: within(project, fill.text(s.Dir)),
		URL: fill.text(s.URL), Headers: fill.values(s.Headers), SSE: s.SSE, Env: env,
	}
	for _, arg := range s.Args {
		r.Args = append(r.Args, fill.text(arg))
	}
	given := fill.values(s.Env)
	if fill.err != nil {
		return r, fill.err
	}
	if s.URL != "" {
		if parsed, err := url.Parse(r.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return r, errors.New("the URL must start with http:// or https:// and name a host")
		}
		return r, nil
	}
	if r.EnvFile != "" {
		if err := overlayFile(env, within(project, r.EnvFile)); err != nil {
			return r, err
		}
	}
	overlay(env, given)
	if info, err := os.Stat(r.Dir); err != nil || !info.IsDir() {
		return r, fmt.Errorf("the working directory %q is not a folder", cmp.Or(s.Dir, project))
	}
	if r.Command = findProgram(r.Command, r.Dir, env["PATH"]); r.Command == "" {
		advice := ""
		if strings.Contains(s.Command, " ") {
			advice = `; if it has arguments, they go in "args"`
		}
		return r, fmt.Errorf("the program %q is not found, or not executable%s", s.Command, advice)
	}
	return r, nil
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// inherited returns the part of this process's environment that a program gets unasked.
func inherited() map[string]string {
	names := "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER"
	if runtime.GOOS == "windows" {
		names = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES " +
			"SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE"
	}
	env := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}

func overlay(env, with map[string]string) {
	for name, value := range with {
		if _, known := env[strings.ToUpper(name)]; known && runtime.GOOS == "windows" { // where Path is PATH
			name = strings.ToUpper(name)
		}
		env[name] = value
	}
}

func overlayFile(env map[string]string, path string) error {
	variables, err := dotenv.Load(path)
	if err == nil && variables == nil {
		return fmt.Errorf("the env file %s is missing", path)
	}
	overlay(env, variables)
	return err
}

var placeholder = regexp.MustCompile(`\$\{(env:|input:)?([A-Za-z_][\w.-]*|/)(:-[^}]*)?\}`)

// filler replaces placeholders, and keeps the first error.
type filler struct {
	project   string
	lookupEnv func(string) (string, bool)
	err       error
}

func (f *filler) text(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(whole string) string {
		match := placeholder.FindStringSubmatch(whole)
		kind, name, fallback := match[1], match[2], match[3]
		value, set := f.lookUp(name)
		switch {
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case kind == "input:":
			f.err = cmp.Or(f.err, fmt.Errorf("nobody can be asked for %s: use ${env:NAME}", whole))
		case !set:
			f.err = cmp.Or(f.err, fmt.Errorf("the variable %s is not set", name))
		}
		return value
	})
}

// lookUp knows the names that editors define, too.
func (f *filler) lookUp(name string) (value string, set bool) {
	switch name {
	case "workspaceFolder":
		return f.project, true
	case "workspaceFolderBasename":
		return filepath.Base(f.project), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	}
	if value, set = f.lookupEnv(name); !set && name == "CLAUDE_PLUGIN_ROOT" { // a plugin's .mcp.json lies in its root
		return f.project, true
	}
	return value, set
}

func (f *filler) values(texts map[string]string) map[string]string {
	filled := make(map[string]string, len(texts))
	for name, text := range texts {
		filled[name] = f.text(text)
	}
	return filled
}
