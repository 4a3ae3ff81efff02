package heddle_test

import (
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func TestACountThatNeverMovesIsBelievedOnce(t *testing.T) {
	run := func(count int) (summaries int) {
		m := heddletest.Always(reporting(func(*model.Request) int { return count }, summarising(working(60, 300))))
		h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{emit}, Budget: window.Budget{InputTokens: 8000}})
		h.complete("go")
		for _, req := range stepRequests(m) {
			if size := sizeOf(req); size > 6500 {
				t.Fatalf("with a count of %d, a request has %d tokens", count, size)
			}
		}
		return len(summaryRequests(m))
	}
	needed := run(0)
	for _, count := range []int{5000, 7000, 9000, 1_000_000} {
		if summaries := run(count); summaries > needed+1 {
			t.Errorf("a count of %d took %d summaries, where %d are needed", count, summaries, needed)
		}
	}
}
