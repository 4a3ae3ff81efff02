package chat

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

// Screen is the terminal to chat on.
type Screen struct {
	In, Out *os.File
	// Greeting is the first line.
	Greeting string
	// HistoryFile keeps what was entered, for the next chat. Without one it is forgotten.
	HistoryFile string
	// Interrupts acts like Ctrl-C, which itself arrives as a key.
	Interrupts <-chan struct{}
	// DivertLog, if set, is given a writer for the lines that would otherwise land
	// in the editor, and nil when the chat ends.
	DivertLog func(io.Writer)
}

// Terminal chats with a line editor at the bottom of the screen. All else is
// printed above it, and stays in the terminal's scrollback.
func Terminal(ctx context.Context, opts Options, screen Screen) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines, interrupts := make(chan string, typeAhead), make(chan struct{}, 1)
	out := &scrollback{}
	width, height, err := term.GetSize(int(screen.Out.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	out.width.Store(int32(width))
	editor := newEditor(opts.Style, loadHistory(screen.HistoryFile), lines, interrupts, &out.width)
	out.program = tea.NewProgram(editor,
		tea.WithInput(screen.In), tea.WithOutput(screen.Out), tea.WithWindowSize(width, height), tea.WithoutSignalHandler())

	c := &conversation{Options: opts, printer: display.NewPrinter(replyWriter{out}, logWriter{out}, opts.Style)}
	var shown status
	c.showStatus = func(now status) {
		if now != shown {
			shown = now
			out.program.Send(now)
		}
	}
	c.echo = func(line string) {
		c.printer.Aside("")
		for row := range strings.SplitSeq(terminal.Safe(line), "\n") {
			c.printer.Aside(opts.Style.Bold("> " + row))
		}
	}
	go func() {
		for ctx.Err() == nil {
			select {
			case <-screen.Interrupts:
				out.program.Send(tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl})
			case <-ctx.Done():
			}
		}
	}()
	if screen.DivertLog != nil {
		screen.DivertLog(logWriter{out})
		defer screen.DivertLog(nil)
	}
	ended := make(chan error, 1)
	go func() {
		c.printer.Line(opts.Style.Dim(terminal.Safe(screen.Greeting)))
		ended <- c.run(ctx, controls{lines, interrupts})
		out.program.Send(leaveMsg{})
	}()
	_, err = out.program.Run()
	cancel()
	return errors.Join(err, <-ended)
}

// typeAhead is how many entered lines may wait for the conversation.
const typeAhead = 256

// scrollback prints above the editor. The last row of a reply in progress is
// part of the editor's view, until it is full.
type scrollback struct {
	program *tea.Program
	width   atomic.Int32
	row     string
}

// columns is how many cells a row may take. Leaving the last one free keeps
// terminals from wrapping, which they do in different ways.
func (s *scrollback) columns() int { return max(int(s.width.Load())-1, 2) }

func (s *scrollback) print(row string) {
	if row == "" {
		row = " " // an empty string would print nothing
	}
	s.program.Send(tea.Println(row)())
	s.program.Send(printedMsg{})
}

func expandTabs(data []byte) string { return strings.ReplaceAll(string(data), "\t", "    ") }

// logWriter takes whole lines.
type logWriter struct{ *scrollback }

func (w logWriter) Write(data []byte) (int, error) {
	rows := strings.Split(ansi.Wrap(strings.TrimSuffix(expandTabs(data), "\n"), w.columns(), ""), "\n")
	// Print a few rows at a time: one print keeps its colour, but must fit above the editor.
	for some := range slices.Chunk(rows, 4) {
		w.print(strings.Join(some, "\n"))
	}
	return len(data), nil
}

// replyWriter takes a stream of text, and wraps it between words.
type replyWriter struct{ *scrollback }

func (w replyWriter) Write(data []byte) (int, error) {
	rows := wrap(w.row+expandTabs(data), w.columns())
	w.row = rows[len(rows)-1]
	w.program.Send(rowMsg(w.row))
	for _, row := range rows[:len(rows)-1] {
		w.print(row)
	}
	return len(data), nil
}

// wrap breaks text into rows, at a space where one is near the edge. It keeps
// white space at the end, so that the last row can be continued.
func wrap(text string, columns int) (rows []string) {
	for line := range strings.SplitSeq(text, "\n") {
		for {
			fits := ansi.Truncate(line[:min(len(line), columns*maxBytesPerCell)], columns, "")
			if len(fits) == len(line) || fits == "" {
				break
			}
			end := len(fits)
			if space := strings.LastIndexByte(line[:end+1], ' '); space > end/2 {
				end = space
			}
			rows, line = append(rows, line[:end]), strings.TrimPrefix(line[end:], " ")
		}
		rows = append(rows, line)
	}
	return rows
}

// maxBytesPerCell bounds how far wrap looks for a row's end, so that its cost is linear.
const maxBytesPerCell = 32
