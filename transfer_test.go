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
	"github.com/heddle/heddle/tool"
)

func TestAnImportedChildStaysBoundToItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var paid, read atomic.Int32
		opts := heddle.Options{Tools: []tool.Tool{counted("pay", &paid, nil), counted("read", &read, nil)}}
		source := start(t, opts)
		export := func(session heddle.SessionOptions) string {
			created, err := source.agent.Sessions().Create(source.ctx, session)
			check(t, err)
			var lines bytes.Buffer
			check(t, created.Export(source.ctx, &lines))
			return lines.String()
		}
		parent := export(heddle.SessionOptions{ID: "parent", Tools: []string{"read"}})
		child := export(heddle.SessionOptions{ID: "child", Parent: heddle.SessionRef{AgentID: source.agent.ID(), SessionID: "parent"}})

		both := reply(call("pay", nil), call("read", nil))
		opts.Model = heddletest.NewModel(both, say("done"), both, say("done"))
		h := start(t, opts)
		sessions := h.agent.Sessions()
		_, err := sessions.Import(h.ctx, strings.NewReader(child), "parent")
		equal(t, errors.Is(err, heddle.ErrInvalid), true)
		h.session, err = sessions.Import(h.ctx, strings.NewReader(child), "")
		check(t, err)
		_, err = h.session.Fork(h.ctx, heddle.ForkOptions{ID: "parent"})
		equal(t, errors.Is(err, heddle.ErrInvalid), true)

		h.complete("alone")
		contains(t, h.results()[1].Text(), "denied", `"parent" is not in the store`)
		_, err = sessions.Import(h.ctx, strings.NewReader(parent), "")
		check(t, err)
		h.complete("with the parent")
		equal(t, [2]int32{paid.Load(), read.Load()}, [2]int32{0, 1})
	})
}
