package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

var (
	codeSpans   = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	links       = regexp.MustCompile(`\]\(([^):]+)\)`) // those with no scheme
	headings    = regexp.MustCompile(`(?m)^#+ (.+?)\r?$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../examples/*.md"} {
		pages := expect.Value(filepath.Glob(pattern))(t)
		expect.Equal(t, len(pages) > 0, true, "there are pages in "+pattern)
		for _, page := range pages {
			prose := codeSpans.ReplaceAllString(string(expect.Value(os.ReadFile(page))(t)), "")
			for _, link := range links.FindAllStringSubmatch(prose, -1) {
				path, anchor, _ := strings.Cut(link[1], "#")
				target := page
				if path != "" {
					target = filepath.Join(filepath.Dir(page), path)
				}
				if !exists(target) || anchor != "" && !anchorsOf(t, target)[anchor] {
					t.Errorf("%s has a broken link to %s", page, link[1])
				}
			}
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range headings.FindAllStringSubmatch(string(expect.Value(os.ReadFile(page))(t)), -1) {
		anchors[strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")] = true
	}
	return anchors
}
