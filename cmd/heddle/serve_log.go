package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/text/clip"
)

// logFormat is the value of --log-format.
type logFormat string

const (
	logText logFormat = "text"
	logJSON logFormat = "json"
)

func (f *logFormat) String() string { return string(*f) }
func (f *logFormat) Type() string   { return "string" }

func (f *logFormat) Set(value string) error {
	if format := logFormat(value); format != logText && format != logJSON {
		return errors.New("use text or json")
	}
	*f = logFormat(value)
	return nil
}

// serverLogger shows warnings even without --verbose, since nobody else would report them.
// Either format escapes control characters, so a user's text cannot forge a record or command a terminal.
func (a *app) serverLogger() *slog.Logger {
	if a.verbose {
		return a.loggerFrom(slog.LevelDebug)
	}
	return a.loggerFrom(slog.LevelWarn)
}

func (a *app) loggerFrom(level slog.Level) *slog.Logger {
	opts := &slog.HandlerOptions{Level: level}
	if a.logFormat == logJSON {
		return slog.New(slog.NewJSONHandler(safeJSONWriter{a.stderr}, opts))
	}
	return slog.New(slog.NewTextHandler(a.stderr, opts))
}

// loggedAsJSON writes one of the command's own messages as a record, if all of stderr must be JSON.
func (a *app) loggedAsJSON(level slog.Level, message string) bool {
	if a.logFormat == logJSON {
		a.loggerFrom(level).Log(context.Background(), level, message)
	}
	return a.logFormat == logJSON
}

// safeJSONWriter escapes the control characters that JSON allows bare. Each write is a whole record.
type safeJSONWriter struct{ to io.Writer }

func (w safeJSONWriter) Write(record []byte) (int, error) {
	_, err := w.to.Write(terminal.SafeJSON(record))
	return len(record), err
}

// maxLoggedError bounds an error in the log, which may be a server's whole page.
const maxLoggedError = 1000

// logFailedRuns makes an agent log each run that ends with an error, unless somebody stopped it.
func logFailedRuns(agent *heddle.Options, log *slog.Logger) {
	agent.ObserveRun = func(ctx context.Context, run heddle.RunInfo) (context.Context, func(heddle.Result)) {
		return ctx, func(result heddle.Result) {
			if run.RunID == "" || result.Phase != heddle.PhaseTerminal || result.Error == nil || result.StopReason == heddle.StopCancelled {
				return
			}
			log.ErrorContext(ctx, "a run failed", "agent", run.AgentID, "session", run.SessionID, "run", run.RunID,
				"stop_reason", string(result.StopReason), "code", string(result.Error.Code), "error", clip.Head(result.Error.Message, maxLoggedError))
		}
	}
}
