package skills_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/internal/text/textfile"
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
		"twice":    {"---\ndescription: b\ndescription: c\n---\n", 3, "already set on line 2"},
		"silent":   {"---\nname: a\ndescription:\n---\n", 3, "description is missing"},
		"list":     {"---\nname: [a, b]\ndescription: c\n---\n", 2, "must be text"},
		"indented": {"---\n name: a\n description: b: c\n---\n", 3, "not YAML"},
		"switch":   {"<!--\n-->\n---\ndescription: a:\n  b: c\ndisable-model-invocation: maybe\n---\n", 6, "true or false"},
		"name":     {"\n---\nname: " + strings.Repeat("x", 129) + "\ndescription: b\n---\n", 3, "a name has"},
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
		expect.NoError(t, os.Symlink(".env", filepath.Join(dir, "release", "settings")))
		refusals["link"], refusals["settings"] = "escapes", "secrets"
	}
	for file, want := range refusals {
		agent.WantError("skill_load", fmt.Sprintf(`{"name":"release","file":%q}`, file), want)
	}
}

func TestFrontMatterIsReadAsItsAuthorMeantIt(t *testing.T) {
	long := strings.Repeat("Labels a box. ", 200) + "The end."
	for front, want := range map[string]string{
		"description: " + long:                               "folder: " + long,
		"description: Use when: always":                      "folder: Use when: always",
		"description: Posts to #stock, in C#.\n# a comment":  "folder: Posts to #stock, in C#.",
		"description: #1 at sorting":                         "folder: #1 at sorting",
		"description:\n  Plans a trip.\n  Triggers: \"go\"":  `folder: Plans a trip. Triggers: "go"`,
		"description: Goes on\nat the margin.\nlicense: MIT": "folder: Goes on at the margin.",
		"description: [Beta] Sorts C:\\in":                   `folder: [Beta] Sorts C:\in`,
		"description: `sort` for **all** & @you":             "folder: `sort` for **all** & @you",
		`description: "Sort" means order`:                    `folder: "Sort" means order`,
		"description: 'It''s: quoted' # a comment":           "folder: It's: quoted",
		"description: \"Two\nlines: here\"":                  "folder: Two lines: here",
		"description: |\n\tTabbed":                           "folder: Tabbed",
		"description: >-\n  a: #b\nargument-hint: [x] [y]":   "folder: a: #b",
		"description: d\nmetadata:\n  name: a: b":            "folder: d",
		"name:\u00a0a\ndescription：排序":                       "a: 排序",
		"Name: C++ (Q&A) # a comment\nDescription: d":        "C++ (Q&A): d",
		"description: Sorts.\nwhen_to_use: When: asked":      "folder: Sorts. When: asked",
		`{"name": "a", "description": "b"}`:                  "a: b",
	} {
		found, problems := skills.Scan(tooltest.Folder(t, map[string]string{"folder/skill.md": "<!-- MIT -->\n---\n" + front + "\n---\nBody"}))
		if len(found) != 1 || found[0].Name+": "+found[0].Description != want {
			t.Errorf("%.80q: got %v and %v, want %.80q", front, found, problems, want)
		}
	}
}

func TestAHugeDescriptionIsCutInTheList(t *testing.T) {
	agent := agentWith(t, tooltest.Folder(t, map[string]string{"a/SKILL.md": "---\ndescription: " + strings.Repeat("word ", 20_000) + "\n---\n"}))
	if system := agent.Say("Hello").System; len(system) < 4000 || len(system) > 5000 {
		t.Errorf("the system text has %d bytes", len(system))
	}
}

func TestASkillForPeopleOnlyIsNotOffered(t *testing.T) {
	for value, hidden := range map[string]bool{"true": true, `"True"`: true, "yes # risky": true, "false": false} {
		dir := tooltest.Folder(t, map[string]string{
			"release/SKILL.md": release,
			"wipe/SKILL.md":    "---\ndescription: Careful: it wipes\nargument-hint: [a] [b]\ndisable-model-invocation: " + value + "\n---\nWipe it.",
		})
		if found, problems := skills.Scan(dir); len(found) != 2 || found[1].DisableModelInvocation != hidden {
			t.Fatalf("%s: got %v and %v", value, found, problems)
		}
		agent := agentWith(t, dir)
		if system := agent.Say("Hello").System; strings.Contains(system, "wipe") == hidden {
			t.Errorf("%s: the system text is %q", value, system)
		}
		if hidden {
			agent.WantError("skill_load", `{"name":"wipe"}`, "the skills are: release")
			agent.WantError("skill_load", `{"name":"wipe","file":"SKILL.md"}`, "the skills are: release")
		}
	}
}
