package files

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	prefix, glob         string // the glob applies to what follows the prefix
	negated, foldersOnly bool
}

type ignoreRules []ignoreRule

// literalBraces is needed because git has no {a,b}. What is escaped already stays as it is.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func (rules ignoreRules) ignore(name string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isFolder || !rule.foldersOnly) && doublestar.MatchUnvalidated(rule.glob, strings.TrimPrefix(name, rule.prefix)) {
			return !rule.negated
		}
	}
	return false
}

func (w *walk) rulesAbove(dir string) ignoreRules {
	if dir == "." {
		return nil
	}
	parent := path.Dir(dir)
	return w.withRulesOf(parent, w.rulesAbove(parent))
}

// withRulesOf adds the rules of a folder's own .gitignore.
func (w *walk) withRulesOf(dir string, rules ignoreRules) ignoreRules {
	if !w.recursive || w.includeIgnored {
		return nil
	}
	file, err := loadDocument(w.root, path.Join(dir, ".gitignore"), charset{})
	if err != nil {
		return rules
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(file.text) {
		if line = trimLineEnd(line); line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{prefix: dir + "/"}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.foldersOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if strings.HasSuffix(line, "/**") {
			line += "/*" // what the folder holds, not the folder
		}
		if rule.glob = literalBraces.Replace(strings.TrimPrefix(line, "/")); doublestar.ValidatePattern(rule.glob) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// trimLineEnd drops trailing spaces too, but not one that is escaped.
func trimLineEnd(line string) string {
	trimmed := strings.TrimRight(line, " \r\n")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && strings.HasPrefix(line[len(trimmed):], " ") {
		return trimmed + " "
	}
	return trimmed
}
