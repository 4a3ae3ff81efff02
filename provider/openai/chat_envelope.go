package openai

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/wire"
)

// envelope is the JSON around the text of the last delta. Most servers repeat it
// byte for byte, and an event that does so needs no parsing beyond its one string.
type envelope struct {
	// block takes the text. It is nil while no envelope is known.
	block         *wire.Block
	before, after []byte
	scratch       []byte
}

// learn takes the envelope of an event that only added the string under key to block.
func (e *envelope) learn(event []byte, key string, block *wire.Block) {
	at := bytes.Index(event, []byte(key))
	if at < 0 {
		return
	}
	value := bytes.TrimLeft(event[at+len(key):], ": ")
	if len(value) == 0 || value[0] != '"' {
		return
	}
	end := 1
	for end < len(value) && value[end] != '"' {
		if value[end] == '\\' {
			end++
		}
		end++
	}
	before, after := event[:len(event)-len(value)], value[min(end+1, len(value)):]
	// With no second key and no escapes that could hide one, this is the string that was read.
	if !bytes.Contains(after, []byte(key)) && bytes.IndexByte(before, '\\') < 0 && bytes.IndexByte(after, '\\') < 0 {
		e.block, e.before, e.after = block, append(e.before[:0], before...), append(e.after[:0], after...)
	}
}

// open returns the text of an event that has the known envelope.
func (e *envelope) open(event []byte) (text string, ok bool) {
	if e.block == nil {
		return "", false
	}
	rest, starts := bytes.CutPrefix(event, e.before)
	quoted, ends := bytes.CutSuffix(rest, e.after)
	if !starts || !ends {
		return "", false
	}
	var err error
	if e.scratch, err = jsontext.AppendUnquote(e.scratch[:0], quoted); err != nil {
		return "", false
	}
	return string(e.scratch), len(e.scratch) > 0
}
