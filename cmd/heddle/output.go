package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"
)

// output is a standard stream that never fails, so that a reader who leaves
// cannot cut a command's work short. It drops all that follows an error.
type output struct {
	file *os.File

	mu  sync.Mutex
	err error
	// diverted, if set, is written to in place of file.
	diverted io.Writer
	// midLine is set while the file's last line has no end.
	midLine bool
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.diverted != nil {
		return o.diverted.Write(data)
	}
	if o.err == nil && len(data) > 0 {
		_, o.err = o.file.Write(data)
		o.midLine = data[len(data)-1] != '\n'
	}
	return len(data), nil
}

// breakLine starts a new line, if other shares the file and has left one unfinished.
func (o *output) breakLine(other *output) {
	other.mu.Lock()
	midLine := other.midLine
	other.mu.Unlock()
	mine, _ := o.file.Stat() // SameFile is false without it
	theirs, _ := other.file.Stat()
	if midLine && os.SameFile(mine, theirs) {
		_, _ = io.WriteString(o, "\n")
	}
}

// divert sends what follows to another writer or, if that is nil, to the file again.
func (o *output) divert(to io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.diverted = to
}

// lost returns the error that cost output, unless the reader had closed its pipe.
func (o *output) lost() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if errors.Is(o.err, syscall.EPIPE) {
		return nil
	}
	return o.err
}

// table aligns rows of cells in columns.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t {
		_, _ = columns.Write([]byte(strings.Join(row, "\t") + "\n"))
	}
	_ = columns.Flush() // a strings.Builder does not fail
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}
