package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/text/textfile"
)

const skillFile = "SKILL.md"

// Skill is a folder with a valid SKILL.md.
type Skill struct {
	Name, Description string
	// Dir is an absolute path.
	Dir string
	// DisableModelInvocation marks a skill that only a person may choose. The plugin does not offer it.
	DisableModelInvocation bool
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
				problems = append(problems, &Problem{Path: filepath.Join(candidate, skillFileIn(candidate)), Message: message})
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

func isSkillFile(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), skillFile) }

// skillFileIn returns SKILL.md as the folder spells it.
func skillFileIn(folder string) string {
	entries, _ := os.ReadDir(folder) // reading the file says what is wrong
	if at := slices.IndexFunc(entries, isSkillFile); at >= 0 {
		return entries[at].Name()
	}
	return skillFile
}

// read returns the skill in a folder and its instructions.
func read(folder string) (Skill, string, *Problem) {
	skill := Skill{Name: filepath.Base(folder), Dir: folder}
	file := skillFileIn(folder)
	text, err := readInside(folder, file)
	if err == nil {
		text, err = skill.parse(text)
	}
	if err == nil {
		return skill, text, nil
	}
	problem := &Problem{Path: filepath.Join(folder, file), Message: err.Error()}
	if placed, ok := errors.AsType[*textfile.Error](err); ok {
		problem.Line, problem.Message = placed.Line, placed.Problem
	}
	return Skill{}, "", problem
}
