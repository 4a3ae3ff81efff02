package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const (
	maxReadLines = 2000
	// maxImageBytes is 5 MiB in base64. A provider that refuses an image refuses the whole request.
	maxImageBytes = 5 << 20 / 4 * 3
)

type readArguments struct {
	Path      string `json:"path" jsonschema:"relative to the workspace"`
	StartLine int    `json:"start_line,omitzero" jsonschema:"first line, counted from 1"`
	EndLine   int    `json:"end_line,omitzero" jsonschema:"last line"`
	SkipBytes int    `json:"skip_bytes,omitzero" jsonschema:"bytes to skip in a very long first line"`
	Encoding  string `json:"encoding,omitzero" jsonschema:"if not UTF-8, such as windows-1252"`
}

// Read returns read_file, which gives a range of a text file's lines, or an image.
func (w *Workspace) Read() tool.Tool {
	t := tool.New("read_file", "Read a text file or an image. A long file comes in parts.", w.read)
	t.Idempotent, t.Resource = true, w.resource
	return t
}

func (w *Workspace) read(ctx context.Context, _ *tool.Call, in readArguments) (tool.Result, error) {
	switch {
	case min(in.StartLine, in.EndLine, in.SkipBytes) < 0:
		return tool.Result{}, errors.New("start_line, end_line and skip_bytes cannot be negative")
	case in.EndLine > 0 && in.EndLine < in.StartLine:
		return tool.Result{}, fmt.Errorf("end_line %d is before start_line %d", in.EndLine, in.StartLine)
	}
	at, err := w.locate(in.Path, reading)
	if err != nil {
		return tool.Result{}, err
	}
	defer at.root.Close()
	part, err := at.read(ctx, in)
	if err != nil {
		return tool.Result{}, explain(at.path, err)
	}
	return tool.Result{Content: []model.Part{part}}, nil
}

func (at *target) read(ctx context.Context, in readArguments) (model.Part, error) {
	file, err := openRegular(at.root, at.path)
	if err != nil {
		return model.Part{}, err
	}
	defer file.Close()
	content := bufio.NewReaderSize(file, sniffBytes)
	head, _ := content.Peek(sniffBytes) // a later read meets any error again
	switch mediaType := http.DetectContentType(head); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		data, err := io.ReadAll(io.LimitReader(content, maxImageBytes+1))
		if len(data) > maxImageBytes {
			err = fmt.Errorf("the image is over the limit of %d bytes", maxImageBytes)
		}
		return model.ImagePart(mediaType, data), err
	}
	named, err := charsetNamed(in.Encoding)
	if err != nil {
		return model.Part{}, err
	}
	lines, err := scanLines(content, named)
	if err != nil {
		return model.Part{}, err
	}
	text, err := readRange(ctx, lines, in)
	if lines.misread {
		text = fmt.Sprintf("[The file is not %s: %c stands for what could not be read. Set encoding to the right one, such as %s.]\n%s",
			lines.charset, utf8.RuneError, encodingExamples, printable(text))
	}
	return model.TextPart(text), err
}

func readRange(ctx context.Context, lines *lineScanner, in readArguments) (string, error) {
	var text strings.Builder
	first, number := max(in.StartLine, 1), 0
	for (in.EndLine == 0 || number < in.EndLine) && lines.Scan() {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if number++; number < first {
			continue
		}
		line, crlf := bytes.CutSuffix(lines.Bytes(), []byte("\r\n"))
		if crlf {
			line = append(line, '\n')
		}
		if number == first {
			skipped := runeStart(line, in.SkipBytes)
			if line = line[skipped:]; len(line) > maxResultBytes {
				end := runeStart(line, maxResultBytes)
				return fmt.Sprintf("%s\n[Line %d goes on. Continue with start_line=%[2]d and skip_bytes=%d.]", line[:end], number, skipped+end), nil
			}
		}
		if number-first == maxReadLines || text.Len()+len(line) > maxResultBytes {
			return fmt.Sprintf("%s[Lines %d to %d are shown. Continue with start_line=%d.]", &text, first, number-1, number), nil
		}
		text.Write(line)
	}
	switch {
	case lines.Err() != nil:
		return "", lines.Err()
	case number == 0:
		return "[The file is empty.]", nil
	case number < first:
		return "", fmt.Errorf("start_line %d is past the last line, %d", first, number)
	}
	return text.String(), nil
}
