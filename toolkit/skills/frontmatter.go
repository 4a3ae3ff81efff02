package skills

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/internal/text/yamlerr"
)

const maxNameChars = 128

var (
	// frontMatter lets comments, such as a licence, come first.
	frontMatter = regexp.MustCompile(`(?s)\A((?:\s*<!--.*?-->)*?)(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|\z)`)
	// entryStart matches a top-level key and its colon.
	entryStart  = regexp.MustCompile(`(?m)^(?:[\w-]+[ \t]*:(?:[\t\p{Zs}]|$)|(?i:name|description)[:：])`)
	commentLine = regexp.MustCompile(`\n#.*`)
	blockMark   = regexp.MustCompile(`^[|>][+-]?\s`)
)

// parse takes the skill's fields from text, and returns the rest.
func (s *Skill) parse(text string) (body string, err error) {
	match := frontMatter.FindStringSubmatch(text)
	if match == nil {
		return "", errorAt(1, `the file must start with a name and a description between two lines of "---"`)
	}
	mapping, err := parseMapping(strings.Repeat("\n", strings.Count(match[1], "\n")) + match[2])
	if err != nil {
		return "", err
	}
	var whenToUse, disabled string
	lines := map[string]int{}
	fields := map[string]*string{"name": &s.Name, "description": &s.Description, "when-to-use": &whenToUse, "disable-model-invocation": &disabled}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, line, value := normalKey(pair[0].Value), pair[0].Line, pair[1]
		switch {
		case fields[key] == nil, key == "when-to-use" && value.Kind != yaml.ScalarNode:
			continue
		case lines[key] > 0:
			return "", errorAt(line, fmt.Sprintf("the %s is already set on line %d", key, lines[key]))
		case value.Kind != yaml.ScalarNode:
			return "", errorAt(line, "the "+key+" must be text; put it in quotes")
		case value.ShortTag() != "!!null":
			*fields[key] = oneLine(value.Value)
		}
		lines[key] = line
	}
	s.Description = strings.TrimSpace(s.Description + " " + whenToUse)
	disabled = strings.ToLower(disabled)
	s.DisableModelInvocation = slices.Contains([]string{"true", "yes", "on", "1"}, disabled)
	switch {
	case s.Name == "" || utf8.RuneCountInString(s.Name) > maxNameChars:
		return "", errorAt(lines["name"], fmt.Sprintf("a name has 1 to %d characters", maxNameChars))
	case !s.DisableModelInvocation && !slices.Contains([]string{"", "false", "no", "off", "0"}, disabled):
		return "", errorAt(lines["disable-model-invocation"], "disable-model-invocation must be true or false")
	case s.Description == "" && !s.DisableModelInvocation:
		return "", errorAt(lines["description"], "the description is missing; it tells the model when to load the skill")
	}
	return strings.TrimSpace(text[len(match[0]):]), nil
}

// parseMapping reads front matter as its author meant it. Many published skills are
// not valid YAML, because the programs that they were written for take a value as it stands.
func parseMapping(source string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(quoteEntries(source, isUnquotedProse)), &document); err != nil {
		source = quoteEntries(source, func(e entry) bool { return isUnquotedProse(e) || !isYAML(e) })
		if err := yaml.Unmarshal([]byte(source), &document); err != nil {
			line, message := yamlerr.Explain(err, source)
			return nil, errorAt(line, "the front matter is not YAML: "+message)
		}
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, errorAt(1, `the front matter must have the lines "name: …" and "description: …", with a plain ":" and a plain space`)
	}
	return document.Content[0], nil
}

// entry is the source of one top-level key and its value, which may have several lines.
type entry struct{ source, key, value string }

// isUnquotedProse finds the sentences that YAML would cut at " #", or take for a list or a mapping.
func isUnquotedProse(e entry) bool {
	key := normalKey(e.key)
	return (key == "description" || key == "when-to-use") && e.value != "" && !strings.ContainsAny(e.value[:1], `"'|>`)
}

func isYAML(e entry) bool {
	var document yaml.Node
	return yaml.Unmarshal([]byte(e.source), &document) == nil && len(document.Content) > 0 && document.Content[0].Kind == yaml.MappingNode
}

// quoteEntries puts the values of the chosen entries in quotes. Every key stays on its line.
func quoteEntries(source string, chosen func(entry) bool) string {
	starts := append(entryStart.FindAllStringIndex(source, -1), []int{len(source)})
	var quoted strings.Builder
	quoted.WriteString(source[:starts[0][0]])
	for i, start := range starts[:len(starts)-1] {
		end := starts[i+1][0]
		e := entry{
			source: source[start[0]:end],
			key:    strings.TrimRight(strings.TrimSpace(source[start[0]:start[1]]), ":： \t"),
			value:  strings.TrimSpace(commentLine.ReplaceAllString(source[start[1]:end], "")),
		}
		if chosen(e) {
			value := oneLine(blockMark.ReplaceAllString(e.value, ""))
			e.source = e.key + ": " + strconv.Quote(value) + strings.Repeat("\n", strings.Count(e.source, "\n"))
		}
		quoted.WriteString(e.source)
	}
	return quoted.String()
}

func normalKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func errorAt(line int, problem string) error {
	return &textfile.Error{Line: max(line, 1), Problem: problem}
}
