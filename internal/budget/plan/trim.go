package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// markerChars is about the length of a gap marker. Text is cut only where that saves more.
const markerChars = 80

// Cuts shortens every old call and result, oldest first. One batch invalidates the prompt cache only once.
func Cuts(in Input) []event.Cut {
	if !in.Trim {
		return nil
	}
	entries := in.Window.Entries
	recent := recentGroups(entries, in.PreserveGroups)
	latest := map[string]string{} // the ref of the last result with each text
	var cuts []event.Cut
	for i, entry := range slices.Backward(entries) {
		for index, part := range slices.Backward(entry.Message.Parts) {
			if slices.Contains(entry.Cut, index) {
				continue
			}
			shortened := ""
			switch result := part.Result; {
			case part.Call != nil && i < recent && !in.Keeps(part.Call.Name):
				shortened = shortenStrings(part.Call.Arguments, in.PreviewChars, readback.MessageRef(entry.N))
			case result != nil && !result.IsError && !in.Keeps(result.Name):
				ref, text := readback.ResultRef(entry.N, index), result.Text()
				if same := latest[text]; same != "" && i < recent && len(text) > 2*markerChars && !hasImage(result) {
					shortened = fmt.Sprintf("[Same as the later %s. This is %s.]", same, ref)
				} else if i < recent {
					shortened = previewResult(result, entry.Whole[index], in.PreviewChars, ref)
				}
				if latest[text] == "" {
					latest[text] = ref
				}
			}
			if shortened != "" {
				cuts = append(cuts, event.Cut{Message: entry.N, Part: index, Text: shortened, Arguments: part.Call != nil})
			}
		}
	}
	slices.Reverse(cuts)
	return cuts
}

// recentGroups returns the index at which the last count tool groups begin.
func recentGroups(entries []fold.Entry, count int) int {
	start := len(entries)
	for ; count > 0 && start > 0; start-- {
		if start < len(entries) && entries[start].Message.Role == model.RoleTool {
			count-- // entries[start-1] made the calls
		}
	}
	return start
}

func hasImage(result *model.ToolResult) bool {
	return slices.ContainsFunc(result.Content, func(p model.Part) bool { return p.Image != nil })
}

// previewResult returns a short stand-in for a result, or "" if it is short
// already. If the result is itself a preview, whole is the length of the original.
func previewResult(result *model.ToolResult, whole, chars int, ref string) string {
	text := joinEnds(result, chars+markerChars)
	shortened := preview(text, max(whole, clip.Length(result.Content)), chars, ref)
	switch {
	case !hasImage(result):
		return shortened
	case shortened != "":
		text = shortened
	}
	return strings.TrimPrefix(text+"\n[The result's images are no longer shown.]", "\n")
}

// joinEnds returns a result's text without the middle of any long part, so that a
// large result is not copied. At least keep characters stay at either end.
func joinEnds(result *model.ToolResult, keep int) string {
	ends := model.ToolResult{Content: slices.Clone(result.Content)}
	for i, part := range ends.Content {
		if len(part.Text)/(2*utf8.UTFMax) > keep {
			ends.Content[i].Text = clip.Head(part.Text, keep) + clip.Tail(part.Text, keep)
		}
	}
	return ends.Text()
}

// preview returns the head and tail of text around a marker, or "" if text is
// short already. Without a ref, the marker offers no way to read the rest.
func preview(text string, whole, chars int, ref string) string {
	if len(text) <= chars+markerChars {
		return ""
	}
	length := utf8.RuneCountInString(text)
	if length <= chars+markerChars {
		return ""
	}
	omitted := max(whole, length) - chars
	if ref != "" {
		ref = "; " + readback.ReadName + " " + ref
	}
	tail := chars / 3
	return fmt.Sprintf("%s\n[… %d characters omitted%s …]\n%s", clip.Head(text, chars-tail), omitted, ref, clip.Tail(text, tail))
}

// shortenStrings previews the long strings of a JSON object, or returns "" if it has none.
func shortenStrings(arguments string, chars int, ref string) string {
	if len(arguments) <= chars+markerChars {
		return ""
	}
	var out bytes.Buffer
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	decoder, encoder := jsontext.NewDecoder(strings.NewReader(arguments), lenient...), jsontext.NewEncoder(&out, lenient...)
	changed := false
	for first := true; first || decoder.StackDepth() > 0; first = false {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		}
		container, length := decoder.StackIndex(decoder.StackDepth())
		if isName := container == '{' && length%2 == 1; token.Kind() == '"' && !isName {
			if shortened := preview(token.String(), 0, chars, ref); shortened != "" {
				token, changed = jsontext.String(shortened), true
			}
		}
		if encoder.WriteToken(token) != nil {
			return ""
		}
	}
	if !changed {
		return ""
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Refs returns the refs by which what was cut can be read back.
func Refs(cuts []event.Cut) []string {
	refs := make([]string, len(cuts))
	for i, cut := range cuts {
		if refs[i] = readback.ResultRef(cut.Message, cut.Part); cut.Arguments || cut.Said || cut.Opaque {
			refs[i] = readback.MessageRef(cut.Message)
		}
	}
	return refs
}
