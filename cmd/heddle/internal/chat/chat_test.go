package chat

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

// fillingStore commits nothing while it is full.
type fillingStore struct {
	journal.Store
	full atomic.Bool
}

type fillingWriter struct {
	journal.Writer
	store *fillingStore
}

func (s *fillingStore) Acquire(ctx context.Context, id journal.ID) (journal.Writer, error) {
	writer, err := s.Store.Acquire(ctx, id)
	return fillingWriter{writer, s}, err
}

func (w fillingWriter) Append(ctx context.Context, commit journal.Commit) error {
	if w.store.full.Load() {
		return errors.New("the disk is full")
	}
	return w.Writer.Append(ctx, commit)
}

func TestAChatOutlastsAFailureOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &fillingStore{Store: journal.NewMemory()}
		fill := func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			store.full.Store(true)
			return heddletest.Say("Hello.")(ctx, req)
		}
		agent := expect.Value(heddle.New(heddle.Options{Model: heddletest.NewModel(fill), Store: store, Logger: slog.New(slog.DiscardHandler)}))(t)
		defer agent.Close(t.Context())
		var (
			replies  strings.Builder
			activity atomic.Value
		)
		c := &conversation{
			Options: Options{Agent: agent, Session: expect.Value(agent.Sessions().Open(t.Context(), "s"))(t)},
			printer: display.NewPrinter(&replies, io.Discard, terminal.Style{}), echo: func(string) {},
			showStatus: func(now status) { activity.Store(now.activity) },
		}
		lines, ended := make(chan string), make(chan error, 1)
		go func() { ended <- c.run(t.Context(), controls{lines: lines}) }()
		lines <- "Hi"
		time.Sleep(10*time.Second + storePause/2)
		expect.Equal(t, activity.Load(), "waiting for the store", "the status")

		store.full.Store(false)
		time.Sleep(time.Minute)
		close(lines)
		expect.NoError(t, <-ended)
		expect.Equal(t, c.last.StopReason, heddle.StopCompleted, "the run's end")
		expect.Equal(t, replies.String(), "Hello.\n", "the replies")
	})
}

func TestTheRecapIsOfTheCurrentBranch(t *testing.T) {
	ctx := t.Context()
	agent := expect.Value(heddle.New(heddle.Options{Model: heddletest.Always(heddletest.Say("Noted."))}))(t)
	defer agent.Close(ctx)
	session := expect.Value(agent.Sessions().Open(ctx, "s"))(t)
	for text := range strings.FieldsSeq("kept" + strings.Repeat(" left", recapEvents)) {
		expect.Value(expect.Value(session.Prompt(ctx, heddle.Text(text)))(t).Wait(ctx))(t)
	}
	expect.Value(session.Rewind(ctx, 2))(t)
	var shown strings.Builder
	c := &conversation{Options: Options{Agent: agent, Session: session}, printer: display.NewPrinter(&shown, &shown, terminal.Style{})}
	expect.NoError(t, c.attach(ctx))
	expect.Equal(t, shown.String(), "\n> kept\nNoted.\n· rewound to message 1\n")
}
