package plan

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

const (
	// maxResultChars is the longest result that is shown whole.
	maxResultChars = 50_000
	// oversizedChars is the longest preview of a new result, and minPreviewChars the shortest.
	oversizedChars  = 4_000
	minPreviewChars = 60
)

// Oversized returns the cuts for the results that will be message n. It shortens any
// that is too long to show, then the largest until all fit a third of the budget.
func Oversized(results *model.Message, n int, limits Limits, calibration fold.Calibration) []event.Cut {
	fits := func(estimate int) bool { return calibration.Part(estimate) <= limits.Budget/3 }
	if fitsByLength(results, fits) {
		return nil
	}
	shown := make([]string, len(results.Parts)) // the previews so far
	sizes := make([]int, len(results.Parts))
	total := 0
	shorten := func(i, chars int) {
		ref := ""
		if limits.ReadBack {
			ref = readback.ResultRef(n, i)
		}
		if text := previewResult(results.Parts[i].Result, 0, chars, ref); text != "" {
			size := tokens.Text(text)
			shown[i], sizes[i], total = text, size, total+size-sizes[i]
		}
	}
	for i, part := range results.Parts {
		if clip.Length(part.Result.Content) > maxResultChars {
			shorten(i, oversizedChars)
		} else {
			sizes[i] = tokens.Message(&model.Message{Role: model.RoleTool, Parts: results.Parts[i : i+1]})
			total += sizes[i]
		}
	}
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	for chars := oversizedChars; chars >= minPreviewChars && !fits(total); chars /= 2 {
		slices.SortStableFunc(order, func(a, b int) int { return sizes[b] - sizes[a] })
		for _, i := range order {
			if !fits(total) {
				shorten(i, chars)
			}
		}
	}
	var cuts []event.Cut
	for i, text := range shown {
		if text != "" {
			cuts = append(cuts, event.Cut{Message: n, Part: i, Text: text})
		}
	}
	return cuts
}

// fitsByLength is a fast check that avoids estimating: no text has more tokens than bytes.
func fitsByLength(results *model.Message, fits func(estimate int) bool) bool {
	length := 0
	for _, part := range results.Parts {
		if hasImage(part.Result) {
			return false
		}
		for _, content := range part.Result.Content {
			length += len(content.Text)
		}
	}
	return length <= maxResultChars && fits(length)
}

// OversizedInput is [Oversized] for the text of a background call's result, which will open message n.
func OversizedInput(text string, n int, limits Limits, calibration fold.Calibration) []event.Cut {
	fits := func(text string) bool { return calibration.Part(tokens.Text(text)) <= limits.Budget/3 }
	if len(text) <= maxResultChars && fits(text) {
		return nil
	}
	ref, shown := "", text
	if limits.ReadBack {
		ref = readback.MessageRef(n)
	}
	for chars := oversizedChars; chars >= minPreviewChars && (chars == oversizedChars || !fits(shown)); chars /= 2 {
		shown = cmp.Or(preview(text, 0, chars, ref), text)
	}
	return []event.Cut{{Message: n, Text: shown, Said: true}}
}
