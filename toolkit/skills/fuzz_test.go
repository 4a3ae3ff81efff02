package skills

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/text/textfile"
)

func FuzzFrontMatter(f *testing.F) {
	f.Add("---\nname: pdf\ndescription: >\n  Fill in\n  forms.\n---\nSteps.\n---\nMore.")
	f.Add("\n---\nname: &a [x]\ndescription: use: this\n---")
	f.Fuzz(func(t *testing.T, text string) {
		skill := Skill{Name: "folder"}
		body, err := skill.parse(text)
		if err != nil {
			if placed, is := errors.AsType[*textfile.Error](err); !is || placed.Line < 1 || placed.Line > len(text)+1 {
				t.Fatalf("no place in the file: %v", err)
			}
			return
		}
		if !strings.HasSuffix(strings.TrimSpace(text), body) || strings.Contains(skill.Name+skill.Description, "\n") {
			t.Fatalf("got %+v with the body %q", skill, body)
		}
		var again Skill
		rest, err := again.parse(fmt.Sprintf("---\nname: %+q\ndescription: %+q\ndisable-model-invocation: %t\n---\n%s",
			skill.Name, skill.Description, skill.DisableModelInvocation, body))
		if err != nil || again != skill || rest != body {
			t.Fatalf("%+v and %q came back as %+v and %q, %v", skill, body, again, rest, err)
		}
	})
}
