package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/heddle/heddle/internal/text/textfile"
)

const maxFileBytes = 4 << 20

// Load reads the servers of an mcpServers file, as Claude Desktop, Cursor and
// other clients write it, or of one that has them at the top level. It allows
// comments and trailing commas, ignores keys that it does not know, and leaves out
// servers that are disabled.
//
// The error joins all of the file's problems, each as "path:line: problem". The
// servers that have none are returned with it.
func Load(path string) ([]Server, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	project, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if name := filepath.Base(project); name == ".cursor" || name == ".vscode" {
		project = filepath.Dir(project)
	}
	f := &file{path: path, text: text, project: project}
	servers := f.servers()
	return servers, errors.Join(f.problems...)
}

type file struct {
	path, text, project string
	problems            []error
}

func (f *file) place(of hujson.Value) string {
	return fmt.Sprintf("%s:%d", f.path, 1+strings.Count(f.text[:of.StartOffset], "\n"))
}

func (f *file) report(at hujson.Value, format string, args ...any) {
	f.problems = append(f.problems, fmt.Errorf("%s: %s", f.place(at), fmt.Sprintf(format, args...)))
}

func (f *file) servers() (servers []Server) {
	root, err := parse(f.text)
	if err != nil {
		f.problems = append(f.problems, fmt.Errorf("%s:%w", f.path, err))
		return nil
	}
	f.reportSecondList(root)
	list := cmp.Or(root.Find("/mcpServers"), root.Find("/servers"), root.Find("/mcp/servers"), flatList(root))
	if list == nil {
		f.report(root, `there is no "mcpServers" object`)
		return nil
	}
	var names []string
	for _, member := range f.members("mcpServers", *list) {
		name, before := nameOf(member), len(f.problems)
		if slices.Contains(names, name) {
			f.report(member.Name, "two servers are named %q", name)
		}
		names = append(names, name)
		server, disabled := f.server(member)
		if disabled {
			f.problems = f.problems[:before]
		} else if len(f.problems) == before {
			servers = append(servers, server)
		}
	}
	return servers
}

// flatList returns the servers of a file that has them at the top level, as Claude
// Code's plugins do, or nil if nothing there has a command or a URL.
func flatList(root hujson.Value) *hujson.Value {
	object, ok := root.Value.(*hujson.Object)
	if !ok || !slices.ContainsFunc(object.Members, isServer) {
		return nil
	}
	servers := slices.DeleteFunc(slices.Clone(object.Members), func(member hujson.ObjectMember) bool {
		return member.Value.Value.Kind() != '{' // such as "$schema"
	})
	return &hujson.Value{Value: &hujson.Object{Members: servers}}
}

func isServer(member hujson.ObjectMember) bool {
	return slices.ContainsFunc([]string{"/command", "/url", "/serverUrl", "/httpUrl"}, func(key string) bool {
		value := member.Value.Find(key)
		return value != nil && value.Value.Kind() == '"'
	})
}

// reportSecondList catches two servers' snippets that were pasted side by side.
func (f *file) reportSecondList(root hujson.Value) {
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return
	}
	seen := false
	for _, member := range object.Members {
		if name := nameOf(member); name == "mcpServers" || name == "servers" {
			if seen {
				f.report(member.Name, "%q starts a second list of servers: move them into the first", name)
			}
			seen = true
		}
	}
}

// causes rewords the parser's complaints about what people write in place of JSON.
var causes = []struct {
	complaint *regexp.Regexp
	cause     string
}{
	{regexp.MustCompile(`^invalid literal`), `text needs double quotes, and a backslash in it is written \\`},
	{regexp.MustCompile("^invalid character '`'"), "remove the Markdown fence"},
	{regexp.MustCompile(`^invalid character '(\\'|[“”‘’„])'`), `text needs straight double quotes`},
	{regexp.MustCompile(`^invalid character '#'`), `a comment starts with "//"`},
	{regexp.MustCompile(`^invalid character '\\u(00a0|3000|200b|feff)'`), "a wide, no-break or invisible space stands here; use a plain one"},
	{regexp.MustCompile(`^invalid character ':' after top-level`), "put { and } around the whole file"},
	{regexp.MustCompile(`unexpected EOF`), "the file ends too soon; is a bracket or a quote left open?"},
}

// parse gives an error that starts with the line and quotes none of the text, which may be a key.
func parse(text string) (hujson.Value, error) {
	const maxBrackets = 100_000 // the parser recurses
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return hujson.Value{}, fmt.Errorf("1: the file has more than %d lists and objects", maxBrackets)
	}
	if strings.TrimSpace(text) == "" {
		return hujson.Value{}, errors.New(`1: the file is empty; one with no servers is {"mcpServers": {}}`)
	}
	root, err := hujson.Parse([]byte(text + "\n"))
	if err == nil {
		return root, nil
	}
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column) // without a place, the start will do
	_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
	for _, known := range causes {
		if known.complaint.MatchString(cause) {
			cause = known.cause
			break
		}
	}
	line = min(line, 1+strings.Count(strings.TrimRight(text, "\n"), "\n"))
	return root, fmt.Errorf("%d: invalid JSON at column %d: %s", line, column, cause)
}

func (f *file) server(entry hujson.ObjectMember) (s Server, disabled bool) {
	s = Server{Name: nameOf(entry), place: f.place(entry.Name), project: f.project}
	before, transport := len(f.problems), ""
	for _, member := range f.members(s.Name, entry.Value) {
		key, value := s.Name+"."+nameOf(member), member.Value
		if value.Value.Kind() == 'n' {
			continue
		}
		switch nameOf(member) {
		case "command":
			s.Command = f.scalar(key, value)
		case "args":
			s.Args = f.list(key, value)
		case "env":
			s.Env = f.table(key, value)
		case "envFile":
			s.EnvFile = f.scalar(key, value)
		case "cwd":
			s.Dir = f.scalar(key, value)
		case "url", "serverUrl", "httpUrl":
			s.URL = f.scalar(key, value)
		case "headers":
			s.Headers = f.table(key, value)
		case "type":
			transport = f.transport(key, value)
		case "disabled":
			disabled = f.is(key, value, true) || disabled
		case "enabled":
			disabled = f.is(key, value, false) || disabled
		default:
			f.reportSlip(key, member)
		}
	}
	endpoint, _, _ := strings.Cut(s.URL, "?")
	s.SSE = transport == "sse" || transport == "" && strings.HasSuffix(strings.TrimSuffix(endpoint, "/"), "/sse")
	if err := s.checkShape(); err != nil && len(f.problems) == before {
		f.problems = append(f.problems, s.blame(err))
	}
	return s, disabled
}

// reportSlip reports a key that only looks like one of ours. Others may be another client's.
func (f *file) reportSlip(key string, member hujson.ObjectMember) {
	for _, known := range []string{"command", "args", "env", "envFile", "cwd", "url", "headers", "type", "disabled", "enabled"} {
		for _, ending := range []string{"", "s", "d"} {
			if name := nameOf(member); strings.EqualFold(name+ending, known) || strings.EqualFold(name, known+ending) {
				f.report(member.Name, "%s is unknown; did you mean %q?", key, known)
				return
			}
		}
	}
}

func (f *file) transport(key string, value hujson.Value) string {
	name := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(f.scalar(key, value)))
	if !slices.Contains([]string{"", "stdio", "http", "streamablehttp", "sse"}, name) {
		f.report(value, `%s must be "stdio", "http" or "sse"`, key)
	}
	return name
}

// is reports whether a value is that boolean.
func (f *file) is(key string, value hujson.Value, want bool) bool {
	kind := value.Value.Kind()
	if kind != 't' && kind != 'f' {
		f.report(value, "%s must be true or false", key)
		return false
	}
	return (kind == 't') == want
}

// scalar also takes a number or a boolean, as people write ports and switches.
func (f *file) scalar(key string, value hujson.Value) (text string) {
	literal, ok := value.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		f.report(value, "%s must be a string", key)
	} else if json.Unmarshal(literal, &text) != nil {
		return string(literal)
	} else if strings.Contains(text, "\x00") {
		f.report(value, "%s has a NUL character", key)
	}
	return text
}

func (f *file) list(key string, value hujson.Value) (texts []string) {
	array, ok := value.Value.(*hujson.Array)
	if !ok {
		f.report(value, "%s must be a list of strings", key)
		return nil
	}
	for i, element := range array.Elements {
		texts = append(texts, f.scalar(fmt.Sprintf("%s[%d]", key, i), element))
	}
	return texts
}

func (f *file) table(key string, value hujson.Value) map[string]string {
	texts := map[string]string{}
	for _, member := range f.members(key, value) {
		if member.Value.Value.Kind() != 'n' {
			texts[nameOf(member)] = f.scalar(key+"."+nameOf(member), member.Value)
		}
	}
	return texts
}

func (f *file) members(key string, value hujson.Value) []hujson.ObjectMember {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		f.report(value, "%s must be an object", key)
		return nil
	}
	return object.Members
}

func nameOf(member hujson.ObjectMember) string {
	name, _ := member.Name.Value.(hujson.Literal) // the parser allows nothing else
	return name.String()
}
