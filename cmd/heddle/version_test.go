package main

import (
	"regexp"
	"runtime/debug"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestTheVersionNamesTheReleaseAndAnyCommit(t *testing.T) {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.]+)?($| )`).MatchString(version()) {
		t.Errorf("the version is %q", version())
	}
	commit := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123"}
	modified := func(value string) debug.BuildSetting { return debug.BuildSetting{Key: "vcs.modified", Value: value} }
	expect.Equal(t, describeBuild("1.2.3", nil), "1.2.3", "without git")
	expect.Equal(t, describeBuild("1.2.3", []debug.BuildSetting{commit, modified("false")}), "1.2.3 (commit 0123456789ab)", "from a commit")
	expect.Equal(t, describeBuild("1.2.3", []debug.BuildSetting{commit, modified("true")}), "1.2.3 (commit 0123456789ab, modified)", "with changes")
}
