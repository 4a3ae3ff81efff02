// Package demo is an agent that needs no key. Its model is a script; the tools,
// the state, the store, the compaction and the read-back are the real ones.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/files"
	"github.com/heddle/heddle/window"
)

// Budget is the demo's token budget, small so that a few files fill it.
const Budget = 4000

// Act is one turn of the tour.
type Act struct {
	// Lesson says what to watch for.
	Lesson string
	Prompt string
}

// Tour returns the prompts that show the demo off, to be sent to one session in order.
func Tour() []Act {
	return []Act{
		{"Tools run in parallel, and their writes to state are merged in call order.", "What does the bookshop need to reorder?"},
		{"The conversation outgrows its budget, and is compacted.", "Go through the sales ledgers."},
		{"The summary lost a detail, so the model reads it back from the journal.", "What was the supplier's door code?"},
	}
}

// Options configures a [Demo]. The zero value works.
type Options struct {
	Logger *slog.Logger
	// Pace is the pause after each word that the model says.
	Pace time.Duration
	// Showcase sets the agent up for [Demo.PlayShowcase], in place of the tour.
	Showcase bool
}

// Demo is the agent with its workspace and store, in a temporary folder. Beside
// the tour's prompts it answers "list", "read FILE", "search TEXT", "recall TEXT"
// and "note TEXT", which needs approval; to any other it says so.
type Demo struct {
	Agent *heddle.Agent
	// DoorCode is the detail that the tour reads back. It is new each time, and
	// the script does not know it.
	DoorCode string

	folder string
	store  *sqlite.Store
}

// Open makes a demo, which must be closed.
func Open(ctx context.Context, opts Options) (*Demo, error) {
	folder, err := os.MkdirTemp("", "heddle-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{folder: folder}
	if err := d.start(ctx, opts); err != nil {
		return nil, errors.Join(err, d.Close(ctx))
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, opts Options) (err error) {
	shop := filepath.Join(d.folder, "bookshop")
	if d.DoorCode, err = stockShop(shop); err != nil {
		return err
	}
	workspace, err := files.New(files.Options{Workspace: shop})
	if err != nil {
		return err
	}
	if d.store, err = sqlite.Open(ctx, filepath.Join(d.folder, "sessions.db"), sqlite.Options{}); err != nil {
		return err
	}
	options := heddle.Options{
		ID:          "demo",
		Workspace:   shop,
		Store:       d.store,
		Logger:      opts.Logger,
		Model:       script{pace: opts.Pace},
		Instruction: "You help to run a bookshop.",
		Tools:       []tool.Tool{workspace.Read(), workspace.List(), workspace.Grep(), workspace.Write(), reorderTool()},
		Slots:       []state.Declaration{orderSlot, copiesSlot},
		// Trimming alone would keep so short a conversation in budget.
		Budget: window.Budget{InputTokens: Budget, DisableTrim: true},
	}
	if opts.Showcase {
		if err := prepareShowcase(&options, script{pace: opts.Pace}); err != nil {
			return err
		}
	}
	d.Agent, err = heddle.New(options)
	return err
}

// Close closes the agent and removes all that the demo wrote.
func (d *Demo) Close(ctx context.Context) error {
	var agentErr, storeErr error
	if d.Agent != nil {
		agentErr = d.Agent.Close(ctx)
	}
	if d.store != nil {
		storeErr = d.store.Close()
	}
	return errors.Join(agentErr, storeErr, os.RemoveAll(d.folder))
}

var (
	orderSlot  = state.NewSlot("order", state.Append[string]()).WithScope(state.Session)
	copiesSlot = state.NewSlot("copies", state.Sum[int]()).WithScope(state.Session)
)

type orderLine struct {
	Title  string `json:"title"`
	Copies int    `json:"copies"`
}

func reorderTool() tool.Tool {
	return tool.New("reorder", "Put copies of a book on the next order.",
		func(_ context.Context, call *tool.Call, line orderLine) (string, error) {
			orderSlot.Write(call, []string{line.Title})
			copiesSlot.Write(call, line.Copies)
			return line.Title + " is on the order", nil
		})
}
