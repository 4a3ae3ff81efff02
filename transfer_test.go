package heddle_test

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

func TestAnImportedChildStaysBoundToItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var paid, read atomic.Int32
		opts := heddle.Options{Tools: []tool.Tool{counted("pay", &paid, nil), counted("read", &read, nil)}}
		source := start(t, opts)
		export := func(session heddle.SessionOptions) string {
			created, err := source.agent.Sessions().Create(source.ctx, session)
			expect.NoError(t, err)
			var lines bytes.Buffer
			expect.NoError(t, created.Export(source.ctx, &lines))
			return lines.String()
		}
		parent := export(heddle.SessionOptions{ID: "parent", Tools: []string{"read"}})
		child := export(heddle.SessionOptions{ID: "child", Parent: heddle.SessionRef{AgentID: source.agent.ID(), SessionID: "parent"}})

		both := reply(call("pay", nil), call("read", nil))
		opts.Model = heddletest.NewModel(both, say("done"), both, say("done"))
		h := start(t, opts)
		sessions := h.agent.Sessions()
		_, err := sessions.Import(h.ctx, strings.NewReader(child), "parent")
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
		h.session, err = sessions.Import(h.ctx, strings.NewReader(child), "")
		expect.NoError(t, err)
		_, err = h.session.Fork(h.ctx, heddle.ForkOptions{ID: "parent"})
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)

		h.complete("alone")
		expect.Contains(t, h.results()[1].Text(), "denied", `"parent" is not in the store`)
		_, err = sessions.Import(h.ctx, strings.NewReader(parent), "")
		expect.NoError(t, err)
		h.complete("with the parent")
		expect.Equal(t, [2]int32{paid.Load(), read.Load()}, [2]int32{0, 1})
	})
}
