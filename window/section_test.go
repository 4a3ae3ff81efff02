package window_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/window"
)

func system(slots ...window.Slot) window.Sections {
	return window.Sections{System: window.Section{Slots: slots}}
}

func render(t *testing.T, sections window.Sections, instruction string) window.Rendered {
	t.Helper()
	text, err := sections.Render(instruction)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func listSlots(slots []window.Slot) (string, error) {
	var text strings.Builder
	for _, slot := range slots {
		fmt.Fprintf(&text, "%d %s=%v;", *slot.Order, slot.Name, slot.Content)
	}
	return text.String(), nil
}

func TestEachSectionHasItsRoot(t *testing.T) {
	section := window.Section{Slots: []window.Slot{{Name: "规则", Content: "x", Attributes: map[string]string{"z": `"<&>"`, "a": "1"}}}}
	under := func(root string) string {
		return "<" + root + ">\n" + `  <规则 a="1" z="&quot;&lt;&amp;&gt;&quot;">x</规则>` + "\n</" + root + ">"
	}
	want := window.Rendered{System: under("system_context"), Memory: under("memory_context"), BeforeInput: under("before_current_input_context")}
	if got := render(t, window.Sections{System: section, Memory: section, BeforeInput: section}, ""); got != want {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestContentKeepsItsStructure(t *testing.T) {
	type limits struct {
		Z uint64   `json:"z"`
		A []string `json:"a"`
	}
	for _, c := range []struct {
		content any
		want    string // without the line ends and indents between elements
	}{
		{nil, ""},
		{(*int)(nil), ""},
		{[]any{}, ""},
		{"a & \"b\"\n</s>", "a &amp; \"b\"\n&lt;/s&gt;"},
		{[]byte("file"), "file"},
		{new(true), "true"},
		{25e6, "25000000"},
		{math.Inf(1), "+Inf"},
		{90 * time.Second, "1m30s"},
		{time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC), "2025-01-02T03:04:05Z"},
		{[]any{1, nil, []string{"x"}}, "<item>1</item><item></item><item><item>x</item></item>"},
		{map[any]any{"b": 1, 2: 2, `"`: 3}, `<item name="&quot;">3</item><item name="2">2</item><item name="b">1</item>`},
		{window.Fields{{Name: "b", Value: 1}, {Name: "a", Value: 2}}, `<item name="b">1</item><item name="a">2</item>`},
		{json.RawMessage(`{"b":1,"a":{}}`), `<item name="b">1</item><item name="a"></item>`},
		{limits{math.MaxUint64, []string{"<"}}, `<item name="z">18446744073709551615</item><item name="a"><item>&lt;</item></item>`},
	} {
		got := render(t, system(window.Slot{Name: "s", Content: c.content}), "").System
		got = strings.NewReplacer(">\n      ", ">", ">\n    ", ">", ">\n  ", ">", ">\n", ">").Replace(got)
		if want := "<system_context><s>" + c.want + "</s></system_context>"; got != want {
			t.Errorf("%#v renders as\n%s, want\n%s", c.content, got, want)
		}
	}
}

func TestTemplateGetsEnabledSlotsByOrderThenName(t *testing.T) {
	sections := window.Sections{Memory: window.Section{Template: listSlots, Slots: []window.Slot{
		{Name: "last", Content: 1, Order: new(101)}, {Name: "b", Content: 2}, {Name: "a", Content: 3, Order: new(100)},
		{Name: "off", Disabled: true}, {Name: "zero", Content: 4, Order: new(0)},
	}}}
	if got := render(t, sections, "").Memory; got != "0 zero=4;100 a=3;100 b=2;101 last=1;" {
		t.Errorf("got %s", got)
	}
}

func TestInstructionReplacesOnlyItsSlot(t *testing.T) {
	identity, own := window.Slot{Name: "identity", Content: "me"}, window.Slot{Name: "instructions", Content: "old", Order: new(1)}
	for _, c := range []struct {
		slots             []window.Slot
		instruction, want string
	}{
		{[]window.Slot{identity, own}, "new", "1 instructions=new;100 identity=me;"},
		{[]window.Slot{identity, own}, "", "1 instructions=old;100 identity=me;"},
		{[]window.Slot{identity}, "new", "100 identity=me;100 instructions=new;"},
		{[]window.Slot{{Name: "instructions", Disabled: true}}, "new", "100 instructions=new;"},
		{nil, "new", "100 instructions=new;"},
	} {
		sections := window.Sections{System: window.Section{Slots: c.slots, Template: listSlots}}
		before := fmt.Sprint(c.slots)
		if got := render(t, sections, c.instruction).System; got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if fmt.Sprint(c.slots) != before {
			t.Errorf("Render changed the slots to %v", c.slots)
		}
	}
}

func TestWithoutSlotsOnlyTheInstructionIsSent(t *testing.T) {
	sections := window.Sections{
		System: window.Section{MaxChars: 3},
		Memory: window.Section{Slots: []window.Slot{{Name: "off", Disabled: true}}}, BeforeInput: window.Section{Template: listSlots},
	}
	for _, instruction := range []string{"", "你<好"} {
		if got := render(t, sections, instruction); got != (window.Rendered{System: instruction}) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	one := []window.Slot{{Name: "a", Content: "好"}}
	for want, sections := range map[string]window.Sections{
		"section system: it needs an enabled slot":                        system(window.Slot{Name: "a", Disabled: true}),
		`slot name "my rules" is not an XML name`:                         system(window.Slot{Name: "my rules"}),
		`slot name "" is not an XML name`:                                 system(window.Slot{}),
		`slot "a": attribute "1x" is not`:                                 system(window.Slot{Name: "a", Attributes: map[string]string{"1x": ""}}),
		`two slots are named "a"`:                                         system(one[0], one[0]),
		`slot "a": a func() cannot be content`:                            system(window.Slot{Name: "a", Content: []any{func() {}}}),
		`slot "a": the content is nested more than`:                       system(window.Slot{Name: "a", Content: cycle}),
		"section memory: its text has 45 characters, and max_chars is 44": {Memory: window.Section{Slots: one, MaxChars: 44}},
		"max_chars is -1":                                                 {Memory: window.Section{MaxChars: -1}},
		"section before_current_input: undefined": {BeforeInput: window.Section{
			Slots: one, Template: func([]window.Slot) (string, error) { return "", errors.New("undefined") },
		}},
	} {
		if _, err := sections.Render(""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
