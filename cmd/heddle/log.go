package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
)

// logger shows the runtime's warnings as the command's own, or all of its log with --verbose.
func (a *app) logger() *slog.Logger {
	if a.verbose {
		return a.loggerFrom(slog.LevelDebug)
	}
	return slog.New(warningHandler{app: a})
}

// warnf prints a warning, once however often it is given.
func (a *app) warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, repeated := a.warned.LoadOrStore(text, true); !repeated && !a.loggedAsJSON(slog.LevelWarn, text) {
		a.stderr.breakLine(a.stdout)
		fmt.Fprintln(a.stderr, a.style.Yellow("warning:"), terminal.Safe(text))
	}
}

// warningHandler turns a record into a sentence: its message, and the attributes that name a cause.
type warningHandler struct {
	app   *app
	attrs []slog.Attr
}

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h warningHandler) Handle(_ context.Context, record slog.Record) error {
	values := map[string]string{"message": record.Message}
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), record.Attrs) {
		values[attr.Key] = attr.Value.String()
	}
	if record.Message == "a run is parked" && values["child"] == "false" && !h.app.json && !h.app.events {
		return nil // the printer shows the run's own event
	}
	var parts []string
	for _, key := range []string{"plugin", "message", "server", "error", "panic"} {
		if values[key] != "" {
			parts = append(parts, values[key])
		}
	}
	h.app.warnf("%s", strings.Join(parts, ": "))
	return nil
}

func (h warningHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningHandler{h.app, slices.Concat(h.attrs, attrs)}
}

func (h warningHandler) WithGroup(string) slog.Handler { return h }
