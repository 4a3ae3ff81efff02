package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableColour asks the console to interpret escape sequences, and reports whether it will.
func enableColour(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
