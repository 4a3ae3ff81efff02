package chat

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
)

// Lines chats without a terminal. It takes each line of in when the session is
// idle or waits, until in ends, and returns how the last run stands. An
// interrupt stops the run and then ends the chat.
func Lines(ctx context.Context, opts Options, in io.Reader, printer *display.Printer, interrupts <-chan struct{}) (heddle.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan string)
	go func() {
		defer close(lines)
		reader := bufio.NewReader(in)
		for more := true; more; {
			line, err := reader.ReadString('\n')
			more = err == nil
			select {
			case lines <- strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"):
			case <-ctx.Done():
				return
			}
		}
	}()
	c := &conversation{Options: opts, printer: printer, scripted: true, showStatus: func(status) {}, echo: func(string) {}}
	err := c.run(ctx, controls{lines, interrupts})
	return c.last, err
}
