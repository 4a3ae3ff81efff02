package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/textfile"
)

const (
	// maxResultBytes bounds the text of one result.
	maxResultBytes = 64 << 10
	// maxLoadBytes bounds what must be in memory whole: a line, or a file to edit.
	maxLoadBytes = 32 << 20
	sniffBytes   = 8 << 10
)

var (
	errBinary   = errors.New("this is a binary file, not UTF-8 text; if it is UTF-16 text, set encoding to utf-16le or utf-16be")
	errTooLarge = fmt.Errorf("the file, or one line of it, is over the limit of %d MiB", maxLoadBytes>>20)
)

func checkRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errors.New("this is a folder, not a file; list_files shows what it holds")
	case !info.Mode().IsRegular():
		return errors.New("this is a pipe, socket or device, not a regular file")
	}
	return nil
}

// openRegular never blocks, as opening a named pipe would.
func openRegular(root *os.Root, path string) (*os.File, error) {
	info, err := root.Stat(path)
	if err == nil {
		err = checkRegular(info)
	}
	if err != nil {
		return nil, err
	}
	return root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func load(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxLoadBytes+1))
	if len(data) > maxLoadBytes {
		return nil, errTooLarge
	}
	return data, err
}

// decode returns the text of a file. That of an 8-bit encoding such as Latin-1
// keeps its bytes, so an edit leaves them as they are.
func decode(data []byte) (string, textfile.Encoding, error) {
	encoding := textfile.Detect(data)
	if text, err := encoding.Decode(data); err == nil {
		return text, encoding, nil
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", textfile.Encoding{}, errBinary
	}
	return string(data), textfile.Encoding{}, nil
}

// lineScanner scans text line by line, each with its line end.
type lineScanner struct {
	*bufio.Scanner
	charset charset
	// misread reports that some line so far was not valid in the charset.
	misread bool
}

func (s *lineScanner) Scan() bool {
	more := s.Scanner.Scan()
	s.misread = s.misread || more && s.charset.misread(s.Bytes())
	return more
}

// scanLines reads a file in the named encoding, unless the file shows its own.
// Only UTF-16 that shows itself is loaded whole.
func scanLines(file *bufio.Reader, named charset) (*lineScanner, error) {
	head, _ := file.Peek(sniffBytes) // the scanner meets any error again
	var text io.Reader = file
	switch {
	case bytes.HasPrefix(head, []byte("\ufeff")):
		_, _ = file.Discard(len("\ufeff")) // these bytes are buffered
		named = charset{}
	case textfile.Detect(head) != textfile.Encoding{}:
		data, err := load(file)
		if err != nil {
			return nil, err
		}
		decoded, _, err := decode(data)
		if err != nil {
			return nil, err
		}
		text, named = strings.NewReader(decoded), charset{}
	default:
		if named.codec != nil {
			file = bufio.NewReaderSize(named.codec.NewDecoder().Reader(file), sniffBytes)
			head, _ = file.Peek(sniffBytes)
			text = file
		}
		if bytes.IndexByte(head, 0) >= 0 {
			return nil, errBinary
		}
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLoadBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		size := bytes.IndexByte(data, '\n') + 1
		switch {
		case size == 0 && len(data) >= maxLoadBytes:
			return 0, nil, errTooLarge
		case size == 0 && atEOF:
			size = len(data)
		}
		if size == 0 {
			return 0, nil, nil
		}
		return size, data[:size], nil
	})
	return &lineScanner{Scanner: lines, charset: named}, nil
}

// runeStart moves an index back to the start of the character that it falls in.
func runeStart(text []byte, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return min(at, len(text))
}
