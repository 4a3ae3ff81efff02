package chat

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// maxHistory is how many entries are kept.
const maxHistory = 1000

// history holds what the user has entered, oldest first. Its file has one quoted
// entry a line. The chat works without the file, so its errors are ignored.
type history struct {
	path    string
	entries []string
	// at is the entry on show, or len(entries) for draft, the line that was being typed.
	at    int
	draft string
}

func loadHistory(path string) *history {
	h := &history{path: path}
	data, _ := os.ReadFile(path)
	lines := strings.SplitAfter(string(data), "\n")
	if len(lines) > 2*maxHistory {
		lines = lines[len(lines)-maxHistory:]
		_ = os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600)
	}
	for _, line := range lines {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.entries = append(h.entries, entry)
		}
	}
	h.at = len(h.entries)
	return h
}

// add keeps an entry, unless it repeats the last or, as in a shell, starts with a space.
func (h *history) add(entry string) {
	repeats := len(h.entries) > 0 && h.entries[len(h.entries)-1] == entry
	if strings.TrimSpace(entry) != "" && !strings.HasPrefix(entry, " ") && !repeats {
		h.entries = append(h.entries, entry)
		h.save(entry)
	}
	h.at = len(h.entries)
}

func (h *history) save(entry string) {
	if h.path == "" || os.MkdirAll(filepath.Dir(h.path), 0o700) != nil {
		return
	}
	if file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		defer file.Close()
		_, _ = file.WriteString(strconv.Quote(entry) + "\n")
	}
}

// move goes one entry back or forward from current, the text on show.
func (h *history) move(current string, direction int) (entry string, moved bool) {
	next := h.at + direction
	if next < 0 || next > len(h.entries) {
		return "", false
	}
	if h.at == len(h.entries) {
		h.draft = current
	}
	if h.at = next; next == len(h.entries) {
		return h.draft, true
	}
	return h.entries[next], true
}
