package chat

import (
	"slices"
	"strings"
	"testing"
)

func TestWrapBreaksBetweenWordsAndCountsCells(t *testing.T) {
	for text, want := range map[string][]string{
		"one two three four ": {"one two", "three four", ""},
		"一二三四五六七":             {"一二三四五", "六七"},
		"abcdefghijklm":       {"abcdefghij", "klm"},
		"  indented\n\nnext ": {"  indented", "", "next "},
	} {
		if got := wrap(text, 10); !slices.Equal(got, want) {
			t.Errorf("wrap(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestHistoryKeepsTheDraftAndItsFileStaysBounded(t *testing.T) {
	path := t.TempDir() + "/history"
	h := loadHistory(path)
	for i := range 2*maxHistory + 1 {
		h.add(strings.Repeat("x", 1+i%2))
	}
	h.add("two\nlines")
	h.add(" a secret")
	if h = loadHistory(path); len(h.entries) > maxHistory {
		t.Errorf("%d entries are kept", len(h.entries))
	}
	if entry, _ := h.move("draft", -1); entry != "two\nlines" {
		t.Errorf("the last entry is %q", entry)
	}
	if entry, _ := h.move("two\nlines", +1); entry != "draft" {
		t.Errorf("the draft came back as %q", entry)
	}
}
