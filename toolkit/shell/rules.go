package shell

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heddle/heddle/tool"
)

var byStrictness = []tool.Permission{tool.Allow, tool.Confirm, tool.Deny}

// launchers run a command that their arguments name, where no rule can see it.
var launchers = strings.Fields(`. alias bash builtin busybox command dash doas env eval exec find hash ksh
	nice nohup setsid sh source stdbuf sudo time timeout trap watch xargs zsh`)

// ByPrefix returns a policy for exec_command. The keys of rules are the first
// words of commands, such as "git status".
//
// Each command of a list or pipeline gets the permission of its longest matching
// prefix, or else otherwise, and the strictest wins. A line with more than plain
// words, such as a substitution, a variable or a redirection to a file, gets no
// better than otherwise, and needs at least confirmation if any rule is not Allow.
//
// Allow trusts a program with any further arguments. Deny guards against
// mistakes only: a script can run what a command line may not.
func ByPrefix(otherwise tool.Permission, rules map[string]tool.Permission) (tool.Policy, error) {
	if !slices.Contains(byStrictness, otherwise) {
		return nil, fmt.Errorf("the permission %q is not allow, confirm or deny", otherwise)
	}
	set := ruleSet{otherwise: otherwise, inDoubt: otherwise}
	for _, prefix := range slices.Sorted(maps.Keys(rules)) {
		permission := rules[prefix]
		if !slices.Contains(byStrictness, permission) {
			return nil, fmt.Errorf("rule %q: the permission %q is not allow, confirm or deny", prefix, permission)
		}
		commands, plain := parse(prefix)
		if !plain || len(commands) != 1 || commands[0].open {
			return nil, fmt.Errorf(`rule %q: a prefix is plain words with no wildcard, such as "git status"`, prefix)
		}
		set.rules = append(set.rules, rule{commands[0].words, permission})
		if permission != tool.Allow {
			set.inDoubt = stricter(otherwise, tool.Confirm)
		}
	}
	return func(_ context.Context, call *tool.Call) (tool.Permission, error) {
		line, err := commandOf(call)
		if err != nil {
			return tool.Deny, err
		}
		return set.decide(line), nil
	}, nil
}

type rule struct {
	prefix     []string
	permission tool.Permission
}

type ruleSet struct {
	rules []rule
	// inDoubt is for what the rules cannot be checked against.
	otherwise, inDoubt tool.Permission
}

func (s ruleSet) decide(line string) tool.Permission {
	commands, plain := parse(line)
	verdict := tool.Allow
	if !plain || len(commands) == 0 || onWindows { // PowerShell reads a line differently
		verdict = s.inDoubt
	}
	for _, command := range commands {
		verdict = stricter(verdict, s.decideOne(command))
	}
	return verdict
}

func (s ruleSet) decideOne(c command) tool.Permission {
	if len(c.words) == 0 {
		return s.inDoubt
	}
	verdict, longest, atLeast := s.otherwise, 0, tool.Allow
	if slices.Contains(launchers, path.Base(c.words[0])) {
		verdict = s.inDoubt
	}
	for _, r := range s.rules {
		exact := len(r.prefix) <= len(c.words) && slices.Equal(r.prefix, c.words[:len(r.prefix)])
		switch {
		case exact && len(r.prefix) > longest:
			verdict, longest = r.permission, len(r.prefix)
		case exact && len(r.prefix) == longest:
			verdict = stricter(verdict, r.permission)
		case exact || r.permission == tool.Allow || path.Base(c.words[0]) != path.Base(r.prefix[0]):
			// This rule has no say.
		case containsInOrder(c.words[1:], r.prefix[1:]): // "/bin/rm" for "rm", "git -C . push" for "git push"
			atLeast = stricter(atLeast, r.permission)
		case c.open: // the words that are not known yet may be the rule's
			atLeast = stricter(atLeast, tool.Confirm)
		}
	}
	return stricter(verdict, atLeast)
}

func containsInOrder(words, wanted []string) bool {
	for _, word := range words {
		if len(wanted) > 0 && word == wanted[0] {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

func stricter(a, b tool.Permission) tool.Permission {
	return byStrictness[max(slices.Index(byStrictness, a), slices.Index(byStrictness, b))]
}
