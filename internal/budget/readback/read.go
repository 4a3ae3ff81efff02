package readback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const (
	defaultPageChars = 4000
	maxPageChars     = 8000
)

var refPattern = regexp.MustCompile(`^(?:message:(\d{1,9})|result:(\d{1,9}):(\d{1,9}))$`)

type readArguments struct {
	Ref            string `json:"ref"`
	Offset         int    `json:"offset,omitzero"`
	Limit          int    `json:"limit,omitzero" jsonschema:"default 4000, at most 8000"`
	Representation string `json:"representation,omitzero" jsonschema:"text (default), or raw for a result's native form"`
}

type page struct {
	Ref     string     `json:"ref"`
	Role    model.Role `json:"role"`
	Tool    string     `json:"tool,omitzero"`
	IsError bool       `json:"is_error,omitzero"`
	// Images counts the images, which Content leaves out.
	Images int `json:"images,omitzero"`
	// Representation is "text" where raw was asked for and there is none.
	Representation string `json:"representation"`
	Content        string `json:"content"`
	TotalChars     int    `json:"total_chars"`
	NextOffset     int    `json:"next_offset"`
	HasMore        bool   `json:"has_more"`
}

func (h History) read(ctx context.Context, call *tool.Call, in readArguments) (page, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return page{}, errors.New("offset and limit cannot be negative")
	}
	if in.Representation != "" && in.Representation != "text" && in.Representation != "raw" {
		return page{}, fmt.Errorf("unknown representation %q: use text or raw", in.Representation)
	}
	p, err := h.load(ctx, call.SessionID, strings.TrimSpace(in.Ref), in.Representation == "raw")
	if err != nil {
		return page{}, err
	}
	p.TotalChars = utf8.RuneCountInString(p.Content)
	if in.Offset > p.TotalChars {
		return page{}, fmt.Errorf("offset %d is past the end: %s has %d characters", in.Offset, p.Ref, p.TotalChars)
	}
	size := min(cmp.Or(in.Limit, defaultPageChars), maxPageChars, p.TotalChars-in.Offset)
	p.Content = clip.Head(skipChars(p.Content, in.Offset), size)
	p.NextOffset = in.Offset + size
	p.HasMore = p.NextOffset < p.TotalChars
	return p, nil
}

// load returns all the content that ref names, as one page.
func (h History) load(ctx context.Context, sessionID, ref string, raw bool) (page, error) {
	numbers := refPattern.FindStringSubmatch(ref)
	if numbers == nil {
		return page{}, fmt.Errorf("%q is not a ref: use message:N or result:N:B", ref)
	}
	n, _ := strconv.Atoi(numbers[1] + numbers[2]) // the pattern admits only small numbers
	item, err := h.item(ctx, sessionID, n)
	if err != nil {
		return page{}, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	p := page{Ref: ref, Role: item.Message.Role, Representation: "text"}
	parts := item.Message.Parts
	if numbers[1] != "" {
		p.Content, p.Images = messageText(item, noTool), countImages(parts)
		return p, nil
	}
	b, _ := strconv.Atoi(numbers[3])
	if b >= len(parts) || parts[b].Result == nil {
		return page{}, fmt.Errorf("cannot read %s: %s has no such result", ref, MessageRef(n))
	}
	result := parts[b].Result
	p.Tool, p.IsError = result.Name, result.IsError
	if raw && b < len(item.Raw) && len(item.Raw[b]) > 0 {
		p.Content, p.Representation = string(item.Raw[b]), "raw"
	} else {
		p.Content, p.Images = result.Text(), countImages(result.Content)
	}
	return p, nil
}

func (h History) item(ctx context.Context, sessionID string, n int) (Item, error) {
	for item, err := range h(ctx, sessionID, n) {
		if err != nil || item.Index == n {
			return item, err
		}
		if item.Index > n { // it is on another branch
			break
		}
	}
	return Item{}, errors.New("this conversation has no such message")
}

func countImages(parts []model.Part) int {
	count := 0
	for _, part := range parts {
		if part.Image != nil {
			count++
		} else if part.Result != nil {
			count += countImages(part.Result.Content)
		}
	}
	return count
}
