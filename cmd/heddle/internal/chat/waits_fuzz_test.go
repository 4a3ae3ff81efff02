package chat

import (
	"regexp"
	"testing"

	"github.com/heddle/heddle/tool"
)

func FuzzOnlyALoneWordApproves(f *testing.F) {
	for _, line := range []string{"y", "Always", "yes but not that", "No, later", "a file", ""} {
		f.Add(line)
	}
	approval := regexp.MustCompile(`^(?i:y|yes|a|always)$`)
	f.Fuzz(func(t *testing.T, line string) {
		answer, err := parseAnswer(tool.Pending{Kind: tool.WaitApproval}, line)
		if err == nil && answer.Decision != tool.Reject && !approval.MatchString(line) {
			t.Fatalf("%q gives %+v", line, answer)
		}
	})
}
