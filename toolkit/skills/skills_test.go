package skills_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/plugintest"
	"github.com/heddle/heddle/internal/textfile"
	"github.com/heddle/heddle/internal/tooltest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/skills"
)

const release = "---\nname: release\ndescription: >\n  Cut a release,\n  发布.\nlicense: MIT\n---\n\nTag it.\n---\nThen push.\n"

func agentWith(t *testing.T, folders ...string) plugintest.Puppet {
	return plugintest.NewPuppet(t, heddle.Options{Plugins: []plugin.Plugin{skills.New(folders...)}, Logger: slog.New(slog.DiscardHandler)})
}

func TestASkillIsListedAndLoadedInAnyEncoding(t *testing.T) {
	windows := strings.ReplaceAll(release, "\n", "\r\n")
	for name, text := range map[string]string{
		"plain": release, "BOM": "\ufeff" + release, "CRLF": windows,
		"UTF-16": string(textfile.Detect([]byte("\xff\xfe")).Encode(windows)),
	} {
		t.Run(name, func(t *testing.T) {
			agent := agentWith(t, tooltest.Folder(t, map[string]string{"any/SKILL.md": text}))
			if system := agent.Say("Hello").System; !strings.HasSuffix(system, "\n- release: Cut a release, 发布.") || strings.Contains(system, "Tag it") {
				t.Errorf("the system text is %q", system)
			}
			if got := agent.Want("skill_load", `{"name":"release"}`, "").Text(); got != "Tag it.\n---\nThen push." {
				t.Errorf("the instructions are %q", got)
			}
		})
	}
}

func TestABrokenSkillIsNamedAndTheRestLoad(t *testing.T) {
	for name, broken := range map[string]struct {
		text    string
		line    int
		message string
	}{
		"bare":     {"# Title\n", 1, "must start with"},
		"unclosed": {"---\nname: a\n", 1, "must start with"},
		"empty":    {"---\n---\n", 1, "must have the lines"},
		"colon":    {"---\nname: a\ndescription: Use when: always\n---\n", 3, `quote text that has ": "`},
		"tab":      {"---\nname: a\ndescription: |\n\tb\n---\n", 4, "not tabs"},
		"no-break": {"---\nname: a\ndescription:\u00a0b\n---\n", 4, "a plain space"},
		"brackets": {"---\ndescription: b\nargument-hint: [file] [mode]\n---\n", 3, "needs quotes"},
		"twice":    {"---\ndescription: b\ndescription: c\n---\n", 3, "already set on line 2"},
		"capital":  {"---\nName: a\ndescription: b\n---\n", 2, "lower case"},
		"silent":   {"---\nname: a\ndescription:\n---\n", 3, "description is missing"},
		"list":     {"---\nname: a\ndescription: [a, b]\n---\n", 3, "must be text"},
		"long":     {"---\ndescription: " + strings.Repeat("x", 1025) + "\n---\n", 2, "longer than"},
		"name":     {"\n---\nname: ../a\ndescription: b\n---\n", 3, "a name has"},
		"latin1":   {"---\ndescription: caf\xe9\n---\n", 2, "UTF-8"},
		"twin":     {release, 0, "is taken by"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tooltest.Folder(t, map[string]string{"good/SKILL.md": release, "z/SKILL.md": broken.text, "README.md": "", "assets/a.png": ""})
			found, problems := skills.Scan(dir)
			if len(found) != 1 || len(problems) != 1 {
				t.Fatalf("got %v and %v", found, problems)
			}
			if p := problems[0]; p.Path != filepath.Join(dir, "z", "SKILL.md") || p.Line != broken.line || !strings.Contains(p.Message, broken.message) {
				t.Errorf("got %v, want line %d and %q", p, broken.line, broken.message)
			}
			agent := agentWith(t, dir)
			agent.Want("skill_load", `{"name":"release"}`, "Tag it.")
			availability, err := agent.Agent.Plugins().Availability(t.Context(), "skills")
			if err != nil || availability.Available || fmt.Sprint(availability.Reasons) != fmt.Sprint(problems) {
				t.Errorf("the availability is %v, %v", availability, err)
			}
		})
	}
}

func TestScanTakesASkillOrAFolderOfThem(t *testing.T) {
	dir := tooltest.Folder(t, map[string]string{"unnamed/SKILL.md": "---\ndescription: d\n---"})
	found, problems := skills.Scan(filepath.Join(dir, "unnamed"), dir, filepath.Join(dir, "missing"))
	if len(found) != 1 || found[0].Name != "unnamed" || len(problems) != 1 || filepath.Base(problems[0].Path) != "missing" {
		t.Errorf("got %v and %v", found, problems)
	}
}

func TestOtherFilesAreConfinedToTheSkill(t *testing.T) {
	dir := tooltest.Folder(t, map[string]string{
		"release/SKILL.md": release, "release/docs/steps.md": "\ufeffStep one", "release/.env": "KEY=1", "release/prod.env": "KEY=2",
		"release/logo.png": "\x89PNG\x00\x00", "release/huge.txt": strings.Repeat("x", 1<<20+1), "outside.txt": "outside",
	})
	agent := agentWith(t, dir)
	if listed := agent.Want("skill_load", `{"name":"release"}`, "\ndocs/steps.md").Text(); strings.Contains(listed, ".env") {
		t.Errorf("a hidden file is listed: %s", listed)
	}
	agent.Want("skill_load", `{"name":"release","file":"./docs/steps.md"}`, "Step one")
	agent.WantError("skill_load", `{"name":"../release"}`, "the skills are: release")
	refusals := map[string]string{
		"../outside.txt": "stay inside", filepath.Join(dir, "outside.txt"): "stay inside", "docs/../.env": "hidden", "prod.env": "secrets",
		"docs": "not a regular file", "logo.png": "UTF-8", "huge.txt": "larger than", "none.md": "none.md",
	}
	if os.Symlink("../outside.txt", filepath.Join(dir, "release", "link")) == nil {
		tooltest.Must(t, os.Symlink(".env", filepath.Join(dir, "release", "settings")))
		refusals["link"], refusals["settings"] = "escapes", "secrets"
	}
	for file, want := range refusals {
		agent.WantError("skill_load", fmt.Sprintf(`{"name":"release","file":%q}`, file), want)
	}
}
