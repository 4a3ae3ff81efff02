package client_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/tool"
)

// TestThousandStreamingSessions runs a tool call and a reply in each session, half
// of them over each transport. No reply ends until every reader has the start of its own.
func TestThousandStreamingSessions(t *testing.T) {
	sessions := int64(1000)
	if testing.Short() {
		sessions = 50
	}
	type words struct {
		Text string `json:"text"`
	}
	repeat := tool.New("repeat", "Repeat a text.", func(_ context.Context, _ *tool.Call, in words) (string, error) { return in.Text, nil })
	var requests atomic.Int64
	count := func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			requests.Add(1)
			return next(ctx, req)
		}
	}
	agent, release := newAgent(t, heddle.Options{Store: openStore(t), Tools: []tool.Tool{repeat}, ModelMiddleware: []model.Middleware{count}})
	var remotes []*client.Agent
	for _, scheme := range []string{"http", "tcp"} {
		addr, _ := serve(t, agent, scheme, server.Options{})
		remotes = append(remotes, dial(t, scheme, addr, client.Options{RetryFor: -1})) // so that no fault is covered up
	}

	var streaming atomic.Int64
	// Under the race detector this takes a minute of CPU time, which a busy machine spreads over several.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for i := range sessions {
		group.Go(func() error {
			return converse(ctx, remotes[i%2], fmt.Sprint("s", i), func() {
				if streaming.Add(1) == sessions {
					release()
				}
			})
		})
	}
	expect.NoError(t, group.Wait())
	expect.Equal(t, requests.Load(), 2*sessions)
}

// converse has one run in a new session, and checks that nothing of it is lost.
func converse(ctx context.Context, remote *client.Agent, id string, streaming func()) error {
	session, err := remote.Sessions().Open(ctx, id)
	if err != nil {
		return err
	}
	text := id + " hold" + strings.Repeat(" word", 20)
	run, err := session.Prompt(ctx, heddle.Text(`call repeat {"text":"`+text+`"}`))
	if err != nil {
		return err
	}
	var seen transcript
	for e, err := range run.Events(ctx) {
		if err != nil {
			return err
		}
		if seen.add(e); e.Type == heddle.EventText && seen.draft == "got "+id+" " {
			streaming()
		}
		if want := int64(len(seen.stored)) + 1; e.Seq != 0 && e.Seq != want {
			return fmt.Errorf("%s: got event %d in place of %d", id, e.Seq, want)
		}
	}
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	last := seen.stored[len(seen.stored)-1]
	if last.Seq != info.Seq || last.Result.StopReason != heddle.StopCompleted || seen.draft != "got "+text {
		return fmt.Errorf("%s: read %q up to event %d of %d, with the result %+v", id, seen.draft, last.Seq, info.Seq, last.Result)
	}
	return nil
}
