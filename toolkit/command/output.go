package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/internal/process"
)

const notTextNotice = "\n[The output is not UTF-8 text: \ufffd stands for bytes that could not be read.]"

// minBinaryBytes is the least room that output which is not text gets.
const minBinaryBytes = 16 << 20

// readable returns output as plain text. The program has run by now, so bytes
// that are not text get a notice and fail nothing.
func readable(output *process.Output) string {
	printed := output.String()
	// The notice of a cut is in UTF-8, and would not survive being read as UTF-16.
	if text, err := textfile.DecodeString(printed); err == nil && (!output.Cut() || utf8.ValidString(printed)) {
		return text
	}
	// Binary data grows severalfold when it is stored, so less of it is kept.
	kept, _ := clip.Storable(printed, max(output.Head/2, minBinaryBytes))
	notice := notTextNotice
	if len(kept) < len(printed) {
		notice += fmt.Sprintf("\n[Output cut after %d bytes.]", len(kept))
	}
	return strings.ToValidUTF8(kept, "\ufffd") + notice
}

// decodeOutput returns the result in a program's output. Unless it fails, it gives call the writes.
func decodeOutput(printed []byte, call *tool.Call) (tool.Result, error) {
	text, err := textfile.Decode(printed)
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return tool.Result{}, fmt.Errorf("line %d is not UTF-8 text", bad.Line)
	}
	var output, values map[string]json.RawMessage
	if !jsonx.IsObject([]byte(text)) {
		return tool.Result{}, errors.New("it is not a JSON object")
	}
	if err := json.Unmarshal([]byte(text), &output); err != nil {
		return tool.Result{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(output)) {
		if key != "result" && key != "writes" {
			return tool.Result{}, fmt.Errorf("it has the unknown key %q", key)
		}
	}
	if raw, found := output["writes"]; found && json.Unmarshal(raw, &values) != nil {
		return tool.Result{}, errors.New("writes is not an object")
	}
	var writes []state.Write
	for _, key := range slices.Sorted(maps.Keys(values)) {
		write := state.Write{Key: key, Value: values[key]}
		if err := write.Check(); err != nil {
			return tool.Result{}, err
		}
		writes = append(writes, write)
	}
	for _, write := range writes {
		call.Write(write)
	}
	return tool.Text(tool.Answer{Result: output["result"]}.Text()), nil
}
