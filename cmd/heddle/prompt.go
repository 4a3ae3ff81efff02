package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/internal/tools/builtin"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
)

const maxInputBytes = 32 << 20

// promptFlags are the flags of run and call that shape their input.
type promptFlags struct {
	attach                []string
	schema, state, key    string
	followUp, rejectWaits bool
	maxBytes              uint32
}

func (f *promptFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.followUp, "follow-up", false, "if the session is running, queue a new run instead of steering that one")
	flags.BoolVar(&f.rejectWaits, "reject-waits", false, "if the session waits for an answer, reject that and go on with this prompt")
	f.registerContentFlags(cmd)
}

// registerContentFlags registers those that an edit has too.
func (f *promptFlags) registerContentFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.attach, "attach", nil, "add an image or a text `FILE` to the prompt (repeatable)")
	flags.StringVar(&f.schema, "schema", "", "end with JSON that matches this `SCHEMA`: a file, or the JSON itself")
	f.registerRunFlags(cmd)
}

// registerRunFlags registers those that a workflow has too.
func (f *promptFlags) registerRunFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "start the run's state from this `OBJECT`: a file, or the JSON itself")
	flags.StringVar(&f.key, "idempotency-key", "", "a repeat with the same `KEY` shows the first run and starts none")
	flags.Uint32Var(&f.maxBytes, "max-input-bytes", maxInputBytes, "refuse more than `N` bytes from stdin or from one file")
}

// prompt reads and checks all of the input, before anything is stored.
func (f *promptFlags) prompt(args []string, stdin *os.File) (prompt heddle.Prompt, err error) {
	prompt = heddle.Prompt{FollowUp: f.followUp, RejectWaits: f.rejectWaits, IdempotencyKey: f.key}
	if prompt.Text, err = f.text(args, stdin); err != nil {
		return prompt, usagef("cannot read the prompt from stdin: %w", err)
	}
	for _, path := range f.attach {
		if err := f.attachTo(&prompt, path); err != nil {
			return prompt, usagef("--attach %s: %w", path, withoutPath(err))
		}
	}
	if strings.TrimSpace(prompt.Text) == "" && len(prompt.Images) == 0 {
		return prompt, usagef("the prompt is empty: give it as an argument or on stdin")
	}
	if f.schema != "" {
		if prompt.OutputSchema, err = f.object(f.schema); err == nil {
			_, err = schema.Compile(prompt.OutputSchema)
		}
		if err != nil {
			return prompt, usagef("--schema: %w", err)
		}
	}
	if f.state != "" {
		if prompt.State, err = f.initialState(); err != nil {
			return prompt, usagef("--state: %w", err)
		}
	}
	return prompt, nil
}

// workflow is prompt for a tool's name and, if there is a second, its arguments.
func (f *promptFlags) workflow(args []string, stdin *os.File) (w heddle.Workflow, err error) {
	w = heddle.Workflow{Tool: builtin.ToolName(args[0]), IdempotencyKey: f.key}
	if len(args) > 1 && args[1] == "-" {
		var piped string
		if piped, err = f.text(args[1:], stdin); err == nil {
			w.Arguments, err = parseObject(piped)
		}
	} else if len(args) > 1 {
		w.Arguments, err = f.object(args[1])
	}
	if err != nil {
		return w, usagef("the arguments: %w", err)
	}
	if f.state != "" {
		if w.State, err = f.initialState(); err != nil {
			return w, usagef("--state: %w", err)
		}
	}
	return w, nil
}

// text joins the arguments. It reads stdin only when asked to or when there are
// none, since a pipe that a script inherited may never end.
func (f *promptFlags) text(args []string, stdin *os.File) (string, error) {
	if len(args) == 0 && !terminal.Is(stdin) {
		args = []string{"-"}
	}
	dash := slices.Index(args, "-")
	if dash < 0 {
		return strings.Join(args, " "), nil
	}
	data, err := f.read(stdin)
	if err != nil {
		return "", err
	}
	piped, err := textfile.Decode(data)
	parts := []string{strings.Join(args[:dash], " "), strings.TrimRight(piped, "\n"), strings.Join(args[dash+1:], " ")}
	return paragraphs(parts...), err
}

func (f *promptFlags) attachTo(prompt *heddle.Prompt, path string) error {
	data, err := f.readFile(path)
	if err != nil {
		return err
	}
	switch mediaType := http.DetectContentType(data); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		prompt.Images = append(prompt.Images, model.Image{MediaType: mediaType, Data: data})
		return nil
	case "application/pdf":
	default:
		if text, err := textfile.Decode(data); err == nil && !strings.ContainsRune(text, 0) {
			prompt.Text = paragraphs(prompt.Text, fmt.Sprintf("<file name=%q>\n%s\n</file>", filepath.Base(path), strings.TrimRight(text, "\n")))
			return nil
		}
	}
	return errors.New("it is neither text nor a PNG, JPEG, GIF or WebP image")
}

func (f *promptFlags) initialState() (values state.State, err error) {
	object, err := f.object(f.state)
	if err == nil {
		err = json.Unmarshal(object, &values)
	}
	for key := range values.All() {
		err = errors.Join(err, state.Delete(key).Check())
	}
	return values, err
}

// object returns the JSON object that value is, or that the file of that name holds.
func (f *promptFlags) object(value string) (json.RawMessage, error) {
	if start := strings.TrimSpace(value); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		data, err := f.readFile(value)
		if err != nil {
			return nil, err
		}
		if value, err = textfile.Decode(data); err != nil {
			return nil, err
		}
	}
	return parseObject(value)
}

func parseObject(text string) (json.RawMessage, error) {
	object := json.RawMessage(strings.TrimSpace(text))
	if err := jsonx.Check(object); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if !jsonx.IsObject(object) {
		return nil, errors.New("it is not a JSON object")
	}
	return object, nil
}

func (f *promptFlags) readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.read(file)
}

func (f *promptFlags) read(from io.Reader) ([]byte, error) {
	limit := int64(f.maxBytes)
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d bytes; --max-input-bytes raises the limit", limit)
	}
	return data, err
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// withoutPath returns the cause of a file's error, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}
