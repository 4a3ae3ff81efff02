// Package skills gives an agent instructions that it loads when it needs them.
//
// A skill is a folder with a SKILL.md: YAML front matter with a name and a
// description, and then the instructions. The system text lists the names and
// descriptions. The tool skill_load reads the rest, and the folder's other files.
package skills

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

const (
	toolName = "skill_load"
	// maxListedChars is how much of a description the system text has.
	maxListedChars = 4096
)

// New returns the plugin "skills", with what [Scan] finds in the folders now.
// Broken skills are logged at start, and are the reasons in its availability.
func New(folders ...string) plugin.Plugin {
	found, problems := Scan(folders...)
	found = slices.DeleteFunc(found, func(skill Skill) bool { return skill.DisableModelInvocation })
	p := plugin.Plugin{
		Name:        "skills",
		Description: "Instructions that are loaded on demand.",
		Start: func(_ context.Context, host *plugin.Host) error {
			for _, problem := range problems {
				host.Logger.Warn("a skill is left out", "error", problem)
			}
			return nil
		},
		Availability: func(context.Context) plugin.Availability {
			availability := plugin.Availability{Available: len(problems) == 0}
			for _, problem := range problems {
				availability.Reasons = append(availability.Reasons, problem.Error())
			}
			return availability
		},
	}
	if len(found) > 0 {
		text := catalog(found).String()
		p.System = func(context.Context, window.Scope) (string, error) { return text, nil }
		p.Tools = []tool.Tool{catalog(found).tool()}
	}
	return p
}

type catalog []Skill

func (c catalog) String() string {
	var text strings.Builder
	text.WriteString("Skills are instructions for particular tasks. When a task fits one, load it with " + toolName + " before you begin.")
	for _, skill := range c {
		fmt.Fprintf(&text, "\n- %s: %s", skill.Name, clip.Line(skill.Description, maxListedChars))
	}
	return text.String()
}

type loadArguments struct {
	Name string `json:"name" jsonschema:"The skill's name."`
	File string `json:"file,omitempty" jsonschema:"One of the skill's other files, as a path inside its folder."`
}

func (c catalog) tool() tool.Tool {
	load := tool.New(toolName, "Read a skill's instructions, or one of its other files.", c.load)
	load.Idempotent, load.KeepResults = true, true
	return load
}

func (c catalog) load(_ context.Context, _ *tool.Call, in loadArguments) (string, error) {
	at := slices.IndexFunc(c, func(skill Skill) bool { return skill.Name == in.Name })
	switch {
	case at < 0:
		names := make([]string, len(c))
		for i, skill := range c {
			names[i] = skill.Name
		}
		return "", fmt.Errorf("there is no skill %q; the skills are: %s", in.Name, strings.Join(names, ", "))
	case in.File != "":
		text, err := readInside(c[at].Dir, in.File)
		if err != nil {
			return "", fmt.Errorf("skill %q: %s: %w", in.Name, in.File, err)
		}
		return text, nil
	default:
		return c[at].instructions()
	}
}

// instructions reads the skill afresh, so that an edit needs no restart.
func (s Skill) instructions() (string, error) {
	now, body, problem := read(s.Dir)
	if problem != nil {
		return "", problem
	}
	if now.DisableModelInvocation {
		return "", fmt.Errorf("only a person may choose the skill %q", s.Name)
	}
	if files := otherFiles(s.Dir); len(files) > 0 {
		body += fmt.Sprintf("\n\nThe skill's folder is %s. Read its other files with %s:\n%s", s.Dir, toolName, strings.Join(files, "\n"))
	}
	return body, nil
}
