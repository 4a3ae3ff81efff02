package chat

import (
	"math"
	"strings"
	"sync/atomic"
	"time"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/tool"
)

type (
	// rowMsg is the last row of the reply in progress.
	rowMsg     string
	printedMsg struct{}
	tickMsg    struct{}
	leaveMsg   struct{}
)

// editorRows is the most rows that the input takes before it scrolls.
const editorRows = 8

// editor is the bottom of the screen: the reply's last row, the input and a status line.
type editor struct {
	input      textarea.Model
	style      terminal.Style
	history    *history
	lines      chan<- string
	interrupts chan<- struct{}
	width      *atomic.Int32

	status status
	row    string
	// prints changes the view by a space after each print above it: a print moves
	// the cursor, and only a changed view is drawn again.
	prints int
	// ticks advances the spinner, and ticking is true while a tick is scheduled.
	ticks   int
	ticking bool
	// warned is true after a Ctrl-C that had nothing to stop or to clear.
	warned  bool
	leaving bool
}

func newEditor(style terminal.Style, history *history, lines chan<- string, interrupts chan<- struct{}, width *atomic.Int32) *editor {
	input := textarea.New()
	input.ShowLineNumbers, input.DynamicHeight = false, true
	input.MaxHeight, input.MaxContentHeight, input.MaxWidth = editorRows, math.MaxInt32, 0
	input.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	input.KeyMap.Paste.Unbind() // it would run a clipboard program; the terminal pastes by itself
	input.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	input.SetVirtualCursor(false)
	input.SetPromptFunc(2, func(line textarea.PromptInfo) string {
		if line.LineNumber == 0 {
			return style.Cyan("> ")
		}
		return "  "
	})
	input.SetWidth(int(width.Load()) - 1)
	input.SetHeight(1)
	input.Focus()
	return &editor{input: input, style: style, history: history, lines: lines, interrupts: interrupts, width: width}
}

func (e *editor) Init() tea.Cmd { return nil }

func (e *editor) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width > 0 {
			e.width.Store(int32(msg.Width))
			e.input.MaxHeight = max(min(editorRows, msg.Height-5), 1)
			e.input.SetWidth(msg.Width - 1)
		}
	case rowMsg:
		e.row = string(msg)
	case printedMsg:
		e.prints++
	case status:
		e.status = msg
		cmd = e.tick()
	case tickMsg:
		e.ticks, e.ticking = e.ticks+1, false
		cmd = e.tick()
	case leaveMsg:
		e.leaving, cmd = true, tea.Quit
	case tea.KeyPressMsg:
		cmd = e.press(msg)
	case tea.PasteMsg:
		e.input.InsertString(strings.ReplaceAll(msg.Content, "\r\n", "\n"))
		e.input, cmd = e.input.Update(nil)
	}
	return e, cmd
}

func (e *editor) tick() tea.Cmd {
	if e.ticking || e.status.activity == "" {
		return nil
	}
	e.ticking = true
	return tea.Tick(120*time.Millisecond, func(time.Time) tea.Msg { return tickMsg{} })
}

func (e *editor) press(key tea.KeyPressMsg) (cmd tea.Cmd) {
	text, warned, row := e.input.Value(), e.warned, e.input.LineInfo()
	e.warned = false
	switch name := key.String(); {
	case name == "enter":
		if e.submit(text) {
			e.history.add(text)
			e.input.Reset()
		}
	case name == "ctrl+c" && (e.status != status{} || text == "" && warned):
		select {
		case e.interrupts <- struct{}{}:
		default:
		}
	case name == "ctrl+c":
		e.warned = text == ""
		e.input.Reset()
	case name == "ctrl+d" && text == "":
		if e.lines != nil {
			close(e.lines)
			e.lines = nil
		}
	case name == "ctrl+z":
		return tea.Suspend
	case name == "tab":
		e.complete(text)
	case (name == "up" || name == "ctrl+p") && e.input.Line() == 0 && row.RowOffset == 0:
		e.recall(text, -1)
	case (name == "down" || name == "ctrl+n") && e.input.Line() == e.input.LineCount()-1 && row.RowOffset == row.Height-1:
		e.recall(text, +1)
	default:
		e.input, cmd = e.input.Update(key)
	}
	return cmd
}

// submit must not block, since the conversation may be waiting to print.
func (e *editor) submit(line string) bool {
	select {
	case e.lines <- line:
		return true
	default:
		return false
	}
}

func (e *editor) recall(text string, direction int) {
	if entry, ok := e.history.move(text, direction); ok {
		e.input.SetValue(entry)
		e.input, _ = e.input.Update(nil) // scrolls to the cursor
	}
}

func (e *editor) complete(text string) {
	if matches := completions(text); len(matches) == 1 {
		e.input.SetValue(matches[0] + " ")
	}
}

func completions(text string) (matches []string) {
	for _, name := range Commands() {
		if text != "" && strings.HasPrefix(name, text) {
			matches = append(matches, name)
		}
	}
	return matches
}

func (e *editor) View() tea.View {
	if e.leaving {
		return tea.NewView("")
	}
	above := "\n"
	if e.row != "" {
		above = e.row + "\n\n"
	}
	if e.status.queued != "" {
		above += e.remark("for the next step: "+terminal.Line(e.status.queued, 200)) + "\n"
	}
	view := tea.NewView(above + e.input.View() + "\n" + e.remark(e.hint()) + strings.Repeat(" ", e.prints%2))
	if view.Cursor = e.input.Cursor(); view.Cursor != nil {
		view.Cursor.Y += strings.Count(above, "\n")
	}
	return view
}

func (e *editor) remark(text string) string {
	return "  " + e.style.Dim(ansi.Truncate(text, int(e.width.Load())-3, "…"))
}

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

func (e *editor) hint() string {
	switch matches := completions(e.input.Value()); {
	case len(matches) > 0:
		return strings.Join(matches, "  ")
	case e.status.wait == tool.WaitApproval:
		return approvalHint
	case e.status.wait != "":
		return "type your answer · /reject declines · Ctrl-C stops the run"
	case e.status.activity != "":
		return string(spinner[e.ticks%len(spinner)]) + " " + e.status.activity + " · type to steer · Ctrl-C stops"
	case e.warned:
		return "Ctrl-C again leaves"
	}
	return "/help for commands · Ctrl-D leaves"
}
