package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// repeatAfter is how long a message of River's is held back once it has been logged.
const repeatAfter = 30 * time.Second

// quieten returns a logger for River. It drops the running commentary, and the
// repeats of a complaint, of which an outage brings several a second.
func quieten(log *slog.Logger) *slog.Logger {
	return slog.New(quiet{log.Handler(), &lastLogged{at: map[string]time.Time{}}})
}

type quiet struct {
	next slog.Handler
	last *lastLogged
}

type lastLogged struct {
	mu sync.Mutex
	at map[string]time.Time
}

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.next.Enabled(ctx, level)
}

func (q quiet) Handle(ctx context.Context, record slog.Record) error {
	q.last.mu.Lock()
	defer q.last.mu.Unlock()
	if record.Time.Sub(q.last.at[record.Message]) < repeatAfter {
		return nil
	}
	q.last.at[record.Message] = record.Time
	return q.next.Handle(ctx, record)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quiet{q.next.WithAttrs(attrs), q.last}
}

func (q quiet) WithGroup(name string) slog.Handler { return quiet{q.next.WithGroup(name), q.last} }
