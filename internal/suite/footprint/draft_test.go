package footprint

import (
	"context"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestADeltaDoesNotKeepTheBufferThatItCameFrom(t *testing.T) {
	const buffers, size = 64, 1 << 20
	var kept int64
	slicing := func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			return func(yield func(model.Chunk, error) bool) {
				before := liveHeap()
				for range buffers {
					if !yield(model.Chunk{Text: strings.Repeat("x", size)[size-1:]}, nil) {
						return
					}
				}
				kept = liveHeap() - before
				next(ctx, req)(yield)
			}
		}
	}
	agent := expect.Value(heddle.New(heddle.Options{
		Model: heddletest.NewModel(heddletest.Say("done")), ModelMiddleware: []model.Middleware{slicing},
	}))(t)
	defer agent.Close(t.Context())
	session := expect.Value(agent.Sessions().Open(t.Context(), "s"))(t)
	result := expect.Value(expect.Value(session.Prompt(t.Context(), heddle.Text("go")))(t).Wait(t.Context()))(t)
	expect.Equal(t, result.Text, "done")
	if kept > buffers*size/4 {
		t.Errorf("%d deltas of one byte kept %d bytes", buffers, kept)
	}
}
