package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
)

// messageReader reads a server's output with each message repaired. It works on bytes
// because the SDK's HTTP connection loses its session's state if it is wrapped.
type messageReader struct {
	io.Closer
	pieces *bufio.Scanner
	// rewrite returns what to pass on for a piece of the output.
	rewrite func(piece []byte) []byte
	pending []byte
}

func newMessageReader(from io.ReadCloser, split bufio.SplitFunc, rewrite func([]byte) []byte) *messageReader {
	pieces := bufio.NewScanner(from)
	pieces.Buffer(nil, maxMessageBytes)
	pieces.Split(split)
	return &messageReader{Closer: from, pieces: pieces, rewrite: rewrite}
}

func (r *messageReader) Read(into []byte) (int, error) {
	for len(r.pending) == 0 {
		if r.pieces.Scan() {
			r.pending = r.rewrite(r.pieces.Bytes())
			continue
		}
		if errors.Is(r.pieces.Err(), bufio.ErrTooLong) {
			return 0, errTooLong
		}
		return 0, cmp.Or(r.pieces.Err(), io.EOF)
	}
	n := copy(into, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// splitLines is like [bufio.ScanLines], but does not search a long line again at each read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func splitWhole(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

// repairLines reads a program's messages. It skips the banners and logs that many
// servers print among them, which would end the connection.
func repairLines(output io.ReadCloser) io.ReadCloser {
	return newMessageReader(output, splitLines(), func(line []byte) []byte {
		if line = bytes.Trim(line, " \t\r\ufeff"); !isMessage(line) {
			return nil
		}
		return slices.Concat(repair(line), []byte("\n"))
	})
}

// isMessage also takes a message that is broken, so that its call fails and is not left waiting.
func isMessage(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("{")) {
		return false
	}
	var head struct{ JSONRPC string }
	if json.Unmarshal(line, &head) != nil {
		return bytes.Contains(line, []byte(`"jsonrpc"`))
	}
	return head.JSONRPC != ""
}

func repairBody(response *http.Response) io.ReadCloser {
	switch mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType {
	case "application/json":
		return newMessageReader(response.Body, splitWhole, repair)
	case "text/event-stream":
		return newMessageReader(response.Body, splitLines(), func(line []byte) []byte {
			if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				return slices.Concat([]byte("data:"), repair(data), []byte("\n"))
			}
			return slices.Concat(line, []byte("\n"))
		})
	}
	return response.Body
}
