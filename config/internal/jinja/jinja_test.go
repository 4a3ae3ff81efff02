package jinja_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/config/internal/jinja"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/window"
)

var slots = []window.Slot{
	{Name: "who", Order: new(10), Content: "a < b", Attributes: map[string]string{"lang": "en"}},
	{Name: "limits", Order: new(100), Content: window.Fields{
		{Name: "zeta", Value: 1},
		{Name: "alpha", Value: window.Fields{{Name: "y", Value: true}, {Name: "x", Value: []any{"p", "q"}}}},
		{Name: "empty", Value: window.Fields{}},
	}},
	{Name: "nothing", Order: new(100)},
}

// folder returns a folder of templates, beside which lies secret.txt.
func folder(t testing.TB) string {
	return filepath.Join(tooltest.Folder(t, map[string]string{
		"secret.txt":        "SECRET",
		"t/parts/name.j2":   "\ufeff[{{ slots[0].name }}]\r\n",
		"t/parts/nested.j2": `{% include "parts/name.j2" %}`,
		"t/parts/broken.j2": "\n\n{{ nope }}",
		"t/base.j2":         "<{% block body %}{% endblock %}>",
		"t/macros.j2":       "{% macro shout(x) %}{{ x | upper }}{% endmacro %}",
	}), "t")
}

func render(t testing.TB, dir, source string) (string, error) {
	path := filepath.Join(dir, "main.j2")
	expect.NoError(t, os.WriteFile(path, []byte(source), 0o644))
	template, err := jinja.Load(path, 4<<20)
	if err != nil {
		return "", err
	}
	return template.Render(slots)
}

const mapping = "{% set m = slots[1].content %}"

var rendered = map[string]string{
	"{% for s in slots %}{{ s.name }}:{{ s.order }} {% endfor %}":                      "who:10 limits:100 nothing:100 ",
	"{{ slots[0].content }} {{ slots[0].attributes.lang }}\n":                          "a < b en",
	"{{ slots[0].content | e }}":                                                       "a &lt; b",
	"{{ slots[2].content is none }} {{ slots[2].attributes | length }}":                "True 0",
	"{{ nope | default('d') }} {{ nope is defined }}":                                  "d False",
	mapping + "{% for k in m %}{{ k }} {% endfor %}":                                   "zeta alpha empty ",
	mapping + "{% for k, v in m.items() %}{{ k }} {% endfor %}":                        "zeta alpha empty ",
	mapping + "{% for k, v in m.alpha | items %}{{ k }}={{ v }} {% endfor %}":          "y=True x=['p', 'q'] ",
	mapping + "{% for k, v in m | dictsort %}{{ k }} {% endfor %}":                     "alpha empty zeta ",
	mapping + "{{ m.keys() | join(',') }} {{ m.values() | first }}":                    "zeta,alpha,empty 1",
	mapping + "{{ m.get('alpha').keys() | join }} {{ m.get('no', 7) }}":                "yx 7",
	mapping + "{{ m.alpha }} {{ m is mapping }} {{ 'zeta' in m }}":                     "{'y': True, 'x': ['p', 'q']} True True",
	mapping + "{{ m | tojson }}":                                                       `{"alpha":{"x":["p","q"],"y":true},"empty":{},"zeta":1}`,
	mapping + "{% if not m.empty %}none{% endif %}":                                    "none",
	"{% for i in range(3) %}{{ i }}{% endfor %} {{ range(6, 0, -2) | join }}":          "012 642",
	`{% include "parts/nested.j2" %}{% include "gone.j2" ignore missing %}`:            "[who]",
	`{% extends "base.j2" %}{% block body %}in{% endblock %}`:                          "<in>",
	`{% from "macros.j2" import shout %}{{ shout("hi") }}`:                             "HI",
	"{% for s in slots -%}\n  {{ loop.index }}\n{%- endfor %}":                         "123",
	"{% macro f(n) %}{{ n }}{% if n %}{{ f(n-1) }}{% endif %}{% endmacro %}{{ f(3) }}": "3210",
}

func TestRender(t *testing.T) {
	dir := folder(t)
	for source, want := range rendered {
		if got, err := render(t, dir, source); err != nil || got != want {
			t.Errorf("%s\ngave %q, %v\nwant %q", source, got, err, want)
		}
	}
}

var refused = map[string]string{
	"a\n{{ nope }}":                                               `line 2: "nope" is undefined`,
	"{% if nope %}x{% endif %}":                                   `line 1: "nope" is undefined`,
	"{% for x in nope %}x{% endfor %}":                            `line 1: "nope" is undefined`,
	"{% for s in slots %}\n{{ s.nmae }}{% endfor %}":              "line 2: attribute 'nmae' not found",
	`{% include "parts/broken.j2" %}`:                             `line 3 of 'parts/broken.j2': "nope" is undefined`,
	"a\n\n{% fro x in slots %}":                                   "line 3: ",
	"a\n{{ slots | nope }}":                                       "filter 'nope' not found",
	"{{ 1%0 }}":                                                   "divide by zero",
	`{% include "gone.j2" %}`:                                     `there is no file "gone.j2"`,
	`{% include "../secret.txt" %}`:                               "outside the template's folder",
	`{% include "../secret.txt" ignore missing %}`:                "outside the template's folder",
	`{% extends "../secret.txt" %}`:                               "outside the template's folder",
	`{% import "../secret.txt" as s %}`:                           "outside the template's folder",
	`{% include "main.j2" %}`:                                     "nests too deeply",
	`{% extends "main.j2" %}`:                                     "nests too deeply",
	"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":             "nests too deeply",
	"{% block b %}{{ self.b() }}{% endblock %}":                   "nests too deeply",
	"{% for s in slots recursive %}{{ loop(slots) }}{% endfor %}": "nests too deeply",
	"{{ range(1000000000) | length }}":                            "more than 100000 numbers",
	"{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}": "more than 100000 steps",
}

func TestMistakesAreShortErrors(t *testing.T) {
	dir := folder(t)
	check := func(source, want string) {
		got, err := render(t, dir, source)
		if _, ok := errors.AsType[*jinja.Error](err); !ok || !strings.Contains(err.Error(), want) || len(err.Error()) > 250 {
			t.Errorf("%.80s\ngave %q, %.400v\nwant an error with %q", source, got, err, want)
		}
		t.Log(err)
	}
	for source, want := range refused {
		check(source, want)
	}
	check("{{ "+strings.Repeat("(", 20_000)+"1"+strings.Repeat(")", 20_000)+" }}", "more than 5000 parts")
	check(strings.Repeat("{% if true %}", 5000), "nests too deeply")

	secret := filepath.Join(dir, "..", "secret.txt")
	check(`{% include "`+filepath.ToSlash(secret)+`" %}`, "outside the template's folder")
	if os.Symlink(secret, filepath.Join(dir, "link.j2")) == nil && os.Symlink("..", filepath.Join(dir, "up")) == nil {
		check(`{% include "link.j2" %}`, "outside the template's folder")
		check(`{% include "up/secret.txt" %}`, "outside the template's folder")
	}
}

func TestFilesAreReadOnce(t *testing.T) {
	dir := folder(t)
	template, err := jinja.Load(filepath.Join(dir, "parts", "name.j2"), 100)
	expect.NoError(t, err)
	expect.NoError(t, os.RemoveAll(dir))
	if got, err := template.Render(slots); got != "[who]" || err != nil {
		t.Errorf("gave %q, %v", got, err)
	}
}

func FuzzRender(f *testing.F) {
	for source := range rendered {
		f.Add(source)
	}
	dir := folder(f)
	f.Fuzz(func(t *testing.T, source string) {
		if got, _ := render(t, dir, source); strings.Contains(got, "SECRET") && !strings.Contains(strings.ToUpper(source), "SECRET") {
			t.Errorf("read outside the folder: %q", got)
		}
	})
}

func TestPastedSpacesAndQuotesAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.j2")
	for source, want := range map[string]string{
		"{%\u00a0if slots %}{% endif %}":      "U+00A0",
		"{{ slots | join(“,”) }}":             "U+201C",
		`{{ "“a”" }} “b” {{ undefined }} “c”`: "is undefined\n",
	} {
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		template, err := jinja.Load(path, 1<<10)
		if err == nil {
			_, err = template.Render(nil)
		}
		if err == nil || !strings.Contains(err.Error()+"\n", want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
