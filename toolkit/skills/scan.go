package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/heddle/heddle/internal/textfile"
	"github.com/heddle/heddle/internal/yamlerr"
)

const (
	skillFile           = "SKILL.md"
	maxDescriptionChars = 1024
)

var (
	validName   = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM ._:-]{0,63}$`)
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|\z)`)
)

// Skill is a folder with a valid SKILL.md.
type Skill struct {
	Name, Description string
	// Dir is an absolute path.
	Dir string
}

// Problem says why a skill, or a folder of skills, is left out.
type Problem struct {
	Path string
	// Line is 0 if the problem has no place in a file.
	Line    int
	Message string
}

func (p *Problem) Error() string {
	if p.Line == 0 {
		return p.Path + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.Path, p.Line, p.Message)
}

// Scan returns the skills, sorted by name, and a problem for each that is broken.
// Each folder is a skill or holds skills. Of two with one name, the first counts.
func Scan(folders ...string) (skills []Skill, problems []*Problem) {
	for _, folder := range folders {
		candidates, err := skillFolders(folder)
		if err != nil {
			problems = append(problems, &Problem{Path: folder, Message: withoutPath(err).Error()})
		}
		for _, candidate := range candidates {
			skill, _, problem := read(candidate)
			switch first := slices.IndexFunc(skills, func(other Skill) bool { return other.Name == skill.Name }); {
			case problem != nil:
				problems = append(problems, problem)
			case first < 0:
				skills = append(skills, skill)
			case skills[first].Dir != skill.Dir:
				message := fmt.Sprintf("the name %q is taken by %s", skill.Name, skills[first].Dir)
				problems = append(problems, &Problem{Path: filepath.Join(candidate, skillFile), Message: message})
			}
		}
	}
	slices.SortFunc(skills, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return skills, problems
}

func skillFolders(folder string) (found []string, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if slices.ContainsFunc(entries, isSkillFile) {
		return []string{folder}, nil
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		// A folder that cannot be listed may be a skill: reading it says what is wrong.
		if inside, err := os.ReadDir(path); slices.ContainsFunc(inside, isSkillFile) || entry.IsDir() && err != nil {
			found = append(found, path)
		}
	}
	return found, err
}

// isSkillFile ignores case, so that a skill.md is reported where it cannot be opened.
func isSkillFile(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), skillFile) }

// read returns the skill in a folder and its instructions.
func read(folder string) (Skill, string, *Problem) {
	skill := Skill{Name: filepath.Base(folder), Dir: folder}
	text, err := readInside(folder, skillFile)
	if err == nil {
		text, err = skill.parse(text)
	}
	if err == nil {
		return skill, text, nil
	}
	problem := &Problem{Path: filepath.Join(folder, skillFile), Message: err.Error()}
	if placed, ok := errors.AsType[*textfile.Error](err); ok {
		problem.Line, problem.Message = placed.Line, placed.Problem
	}
	return Skill{}, "", problem
}

// parse takes the name and description from text, and returns the rest.
func (s *Skill) parse(text string) (body string, err error) {
	match := frontMatter.FindStringSubmatch(text)
	if match == nil {
		return "", errorAt(1, `the file must start with a name and a description between two lines of "---"`)
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(match[1]), &document); err != nil {
		line, message := yamlerr.Explain(err, match[1])
		return "", errorAt(max(line, 1), "the front matter is not YAML: "+message)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return "", errorAt(1, `the front matter must have the lines "name: …" and "description: …", with a plain ":" and a plain space`)
	}
	nameLine, err := field(document.Content[0], "name", &s.Name)
	if err != nil {
		return "", err
	}
	descriptionLine, err := field(document.Content[0], "description", &s.Description)
	switch {
	case err != nil:
		return "", err
	case !validName.MatchString(s.Name):
		return "", errorAt(nameLine, "a name has 1 to 64 letters, digits, spaces and .:_- and starts with a letter or digit")
	case s.Description == "":
		return "", errorAt(descriptionLine, "the description is missing; it tells the model when to load the skill")
	case utf8.RuneCountInString(s.Description) > maxDescriptionChars:
		return "", errorAt(descriptionLine, fmt.Sprintf("the description is longer than %d characters", maxDescriptionChars))
	}
	return strings.TrimSpace(text[len(match[0]):]), nil
}

// field stores a key's text, on one line, if the mapping has any.
func field(mapping *yaml.Node, key string, into *string) (line int, err error) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch name, value := pair[0], pair[1]; {
		case !strings.EqualFold(name.Value, key):
			continue
		case name.Value != key:
			return 0, errorAt(name.Line, fmt.Sprintf("write the key %q in lower case", name.Value))
		case line > 0:
			return 0, errorAt(name.Line, fmt.Sprintf("the %s is already set on line %d", key, line))
		case value.Kind != yaml.ScalarNode:
			return 0, errorAt(name.Line, "the "+key+" must be text; put it in quotes")
		case value.ShortTag() != "!!null":
			*into = strings.Join(strings.Fields(value.Value), " ")
		}
		line = pair[0].Line
	}
	return max(line, 1), nil
}

func errorAt(line int, problem string) error { return &textfile.Error{Line: line, Problem: problem} }
