package tokens

import (
	"bytes"
	"encoding/json"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"strings"
	"testing"

	"github.com/heddle/heddle/model"
)

func TestMessageCountsContentAndFraming(t *testing.T) {
	const arguments = `{"path":"README.md"}`
	text, opaque := model.TextPart(english), &model.Opaque{Data: strings.Repeat("x1", 999)}
	call := model.Part{Kind: model.KindCall, Call: &model.ToolCall{Name: "read", Arguments: arguments}, Opaque: opaque}
	result := model.Part{Kind: model.KindResult, Result: &model.ToolResult{Content: []model.Part{text, model.ImagePart("image/png", nil)}}}
	for name, c := range map[string]struct {
		role  model.Role
		parts []model.Part
		want  int
	}{
		"text":      {model.RoleUser, []model.Part{text}, messageFraming + Text(english)},
		"reasoning": {model.RoleAssistant, []model.Part{{Kind: model.KindReasoning, Text: english, Opaque: opaque}}, messageFraming + Text(english)},
		"calls":     {model.RoleAssistant, []model.Part{call, call}, messageFraming + 2*(callFraming+Text("read")+Text(arguments))},
		"results":   {model.RoleTool, []model.Part{result, result}, 2 * (resultFraming + Text(english) + maxImageTokens)},
	} {
		if got := Message(&model.Message{Role: c.role, Parts: c.parts}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestToolsIsCloseToTheirJSON(t *testing.T) {
	tools := []model.Tool{{
		Name: "read_file", Description: "Read a text file from the workspace, a page at a time.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer"}},"required":["path"]}`),
	}}
	data, _ := json.Marshal(tools)
	if off := percentOff(Tools(tools), exact(t, string(data))); off < -10 || off > 15 {
		t.Errorf("the estimate is off by %+.1f%%", off)
	}
}

func encodeImage(t *testing.T, width, height int, encode func(io.Writer, image.Image) error) []byte {
	t.Helper()
	var data bytes.Buffer
	if err := encode(&data, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestDimensionsComeFromTheHeader(t *testing.T) {
	const riff = "RIFF\x00\x00\x00\x00WEBP"
	for format, data := range map[string][]byte{
		"PNG":           encodeImage(t, 300, 20, png.Encode),
		"JPEG":          encodeImage(t, 300, 20, func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }),
		"GIF":           encodeImage(t, 300, 20, func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) }),
		"lossy WebP":    []byte(riff + "VP8 size...\x9d\x01\x2a\x2c\x01\x14\x00"),
		"lossless WebP": []byte(riff + "VP8Lsize\x2f\x2b\xc1\x04\x00....."),
		"extended WebP": []byte(riff + "VP8Xsizeflag\x2b\x01\x00\x13\x00\x00"),
	} {
		if width, height := dimensions(data); width != 300 || height != 20 {
			t.Errorf("%s: got %d by %d", format, width, height)
		}
		for n := range min(len(data), 300) {
			if got := imageTokens(&model.Image{Data: data[:n]}); got != maxImageTokens && got != 255 {
				t.Errorf("%s cut to %d bytes costs %d", format, n, got)
			}
		}
	}
}

func TestImagesCostByTheirSize(t *testing.T) {
	for _, c := range []struct{ width, height, want int }{{16, 16, 255}, {640, 480, 425}, {1000, 1000, 1333}, {2000, 1500, 1600}, {1, 9000, 765}} {
		if got := imageTokens(&model.Image{Data: encodeImage(t, c.width, c.height, png.Encode)}); got != c.want {
			t.Errorf("%d by %d costs %d, want %d", c.width, c.height, got, c.want)
		}
	}
}
