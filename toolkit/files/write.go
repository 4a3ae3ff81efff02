package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/heddle/heddle/tool"
)

var errUnknownEncoding = errors.New("the file is not UTF-8, so this change could damage it; read and change it with encoding set, such as " + encodingExamples)

// Write returns write_file, which creates or replaces a file. A replaced file
// keeps its mode, encoding and line ends.
func (w *Workspace) Write() tool.Tool {
	return changeTool[writeArguments](w, "write_file", "Create or replace a file, and any folders above it.")
}

// Edit returns edit_file, which replaces text that occurs exactly once in a file.
func (w *Workspace) Edit() tool.Tool {
	return changeTool[editArguments](w, "edit_file", "Replace one piece of text in a file.")
}

// change is the arguments of a tool that changes a file.
type change interface {
	// apply returns the new text, given what loading the old gave.
	apply(old document, loadErr error) (string, error)
	// fragments returns the text to take out and to put in, whatever the file holds.
	fragments() (out, in string)
	encoding() string
}

// revision is a change that has been worked out, and not yet saved.
type revision struct {
	old document
	// oldUnread reports that the file's old content is not known as text.
	oldUnread bool
	text      string
	data      []byte
}

func (at *target) revise(in change) (r revision, err error) {
	named, err := charsetNamed(in.encoding())
	if err != nil {
		return r, err
	}
	r.old, err = loadDocument(at.root, at.path, named)
	r.oldUnread = err != nil
	if r.text, err = in.apply(r.old, err); err == nil {
		r.data, err = r.old.encode(r.text)
	}
	return r, err
}

func changeTool[Change change](w *Workspace, name, description string) tool.Tool {
	t := tool.New(name, description, func(ctx context.Context, call *tool.Call, in Change) (string, error) {
		return w.change(ctx, pathArgument(call.Arguments), in)
	})
	t.Resource = w.resource
	t.Policy = tool.Strictest(w.denyUnwritable, w.writePolicy)
	t.Preview = func(_ context.Context, call *tool.Call) string {
		var in Change
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			return err.Error()
		}
		return w.preview(pathArgument(call.Arguments), in)
	}
	return t
}

// denyUnwritable spares people from approving a call that would be refused.
func (w *Workspace) denyUnwritable(_ context.Context, call *tool.Call) (tool.Permission, error) {
	at, err := w.locate(pathArgument(call.Arguments), writing)
	if err != nil {
		return tool.Deny, err
	}
	return tool.Allow, at.root.Close()
}

func (w *Workspace) change(ctx context.Context, name string, in change) (string, error) {
	if strings.HasSuffix(name, "/") {
		return "", fmt.Errorf("%s names a folder, not a file", name)
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	at, err := w.locate(name, writing)
	if err != nil {
		return "", err
	}
	defer at.root.Close()
	r, err := at.revise(in)
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = r.old.save(at.root, at.path, r.data)
	}
	switch {
	case err != nil:
		return "", explain(at.path, err)
	case r.old.info == nil:
		return "Created " + at.path + ".", nil
	case r.old.unknownEncoding() && utf8.ValidString(r.text) && !isASCII(r.text):
		return "Changed " + at.path + ". It was not UTF-8, and now is; set encoding to save it in another.", nil
	default:
		return "Changed " + at.path + ".", nil
	}
}

func (w *Workspace) preview(name string, in change) string {
	at, err := w.locate(name, writing)
	if err != nil {
		return err.Error()
	}
	defer at.root.Close()
	r, err := at.revise(in)
	from, note := "a/"+at.path, ""
	switch {
	case err != nil: // the file may yet change, so show what is being approved
		note = fmt.Sprintf("As the file is now, this fails: %v\n", explain(at.path, err))
		r.old.text, r.text = in.fragments()
	case r.old.info == nil:
		from = "/dev/null"
	case r.oldUnread:
		note = fmt.Sprintf("This replaces %d bytes that cannot be shown.\n", r.old.info.Size())
	}
	if r.old.charset.codec != nil {
		note += fmt.Sprintf("The file is saved as %s.\n", r.old.charset)
	}
	diff := udiff.Unified(from, "b/"+at.path, printable(toLF(r.old.text)), printable(toLF(r.text)))
	return cmp.Or(note+diff, "No line of "+at.path+" changes.")
}

type writeArguments struct {
	Path     string `json:"path" jsonschema:"relative to the workspace"`
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitzero" jsonschema:"if not UTF-8, such as windows-1252"`
}

func (in writeArguments) encoding() string { return in.Encoding }

func (in writeArguments) fragments() (string, string) { return "", in.Content }

func (in writeArguments) apply(old document, loadErr error) (string, error) {
	if old.info == nil && !errors.Is(loadErr, fs.ErrNotExist) {
		return "", loadErr
	}
	if old.unknownEncoding() && strings.ContainsRune(in.Content, utf8.RuneError) { // copied from a misreading
		return "", errUnknownEncoding
	}
	return old.withLineEnds(in.Content), nil
}

type editArguments struct {
	Path     string `json:"path" jsonschema:"relative to the workspace"`
	OldText  string `json:"old_text" jsonschema:"must occur exactly once, white space included"`
	NewText  string `json:"new_text"`
	Encoding string `json:"encoding,omitzero" jsonschema:"if not UTF-8, such as windows-1252"`
}

func (in editArguments) encoding() string { return in.Encoding }

func (in editArguments) fragments() (string, string) { return in.OldText, in.NewText }

// apply matches either kind of line end, as read_file shows only one.
func (in editArguments) apply(old document, loadErr error) (string, error) {
	text, wanted := toLF(old.text), toLF(in.OldText)
	start, last := strings.Index(text, wanted), strings.LastIndex(text, wanted)
	lineAt := func(index int) int { return 1 + strings.Count(text[:index], "\n") }
	switch {
	case loadErr != nil:
		return "", loadErr
	case wanted == "":
		return "", errors.New("old_text is empty; write_file replaces a whole file")
	case old.wasUTF8:
		return "", fmt.Errorf("the file is UTF-8, not %s; leave encoding out", old.charset)
	case old.unknownEncoding() && (!isASCII(in.OldText+in.NewText) || mayBeInsideCharacter(text, start)):
		return "", errUnknownEncoding
	case start < 0:
		return "", errors.New("old_text does not occur; read the file and copy the text exactly, white space included")
	case start != last:
		return "", fmt.Errorf("old_text occurs more than once, first on line %d and last on line %d; include more of the text around it", lineAt(start), lineAt(last))
	}
	before, after := old.text[:storedIndex(old.text, start)], old.text[storedIndex(old.text, start+len(wanted)):]
	return before + old.withLineEnds(in.NewText) + after, nil
}

// mayBeInsideCharacter reports whether a byte could continue a character of an
// encoding such as Shift JIS or GB 18030, where it looks like ASCII.
func mayBeInsideCharacter(text string, at int) bool {
	return at > 0 && text[at-1] >= utf8.RuneSelf && text[at] >= '0'
}

// storedIndex turns an index into toLF(text) into one into text.
func storedIndex(text string, index int) int {
	at := 0
	for range index {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}
