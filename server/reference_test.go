package server

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func TestReferenceIsComplete(t *testing.T) {
	page, err := os.ReadFile("../docs/server.md")
	if err != nil {
		t.Fatal(err)
	}
	agent, err := heddle.New(heddle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close(t.Context())
	s, err := New(agent, Options{Token: "t"})
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(page), "\n")
	requireRow := func(start string, names ...string) {
		t.Helper()
		at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, start) })
		for _, name := range names {
			if at < 0 || !strings.Contains(lines[at], "`"+name+"`") {
				t.Errorf("there is no row %q with %s", start, name)
			}
		}
	}
	for _, op := range s.operations {
		params := s.methods[op.Name].params
		names := []string{op.Name}
		for name := range params.registry.SchemaFromRef(params.schema.Ref).Properties {
			names = append(names, name)
		}
		requireRow(fmt.Sprintf("| `%s %s` |", op.Method, op.Path), names...)
	}
	for _, name := range []string{api.MethodAuth, api.MethodCancel, api.MethodEvent, api.MethodHeartbeat} {
		requireRow("| `"+name+"` |", name)
	}
	for _, kind := range api.Kinds {
		requireRow(fmt.Sprintf("| %d |", kind.Status), string(kind.Code))
	}
	routes := map[string]bool{}
	for _, r := range s.routes {
		name := "`" + r.method + " " + strings.Join(r.segments, "/") + "`"
		if routes[name] = true; !strings.Contains(string(page), name) {
			t.Errorf("the route %s is missing", name)
		}
	}
	for _, name := range regexp.MustCompile("`[A-Z]+ /[^`]*`").FindAllString(string(page), -1) {
		if !routes[name] {
			t.Errorf("the route %s does not exist", name)
		}
	}
}

func TestReferenceHasEveryTypeOfEvent(t *testing.T) {
	page, pageErr := os.ReadFile("../docs/server.md")
	source, sourceErr := os.ReadFile("../events.go")
	if err := errors.Join(pageErr, sourceErr); err != nil {
		t.Fatal(err)
	}
	types := regexp.MustCompile(`EventType = "(\w+)"`).FindAllSubmatch(source, -1)
	if len(types) == 0 {
		t.Fatal("events.go declares no type of event")
	}
	for _, match := range types {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + string(match[1]) + "`").Match(page) {
			t.Errorf("there is no row for the event %s", match[1])
		}
	}
}
