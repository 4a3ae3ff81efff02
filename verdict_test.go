package heddle_test

import (
	"context"
	"errors"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

func TestOnlyASuccessReturnsDirectlyAndItsSiblingsStillCount(t *testing.T) {
	attempts := 0
	answer := simple("answer", func(context.Context, *tool.Call) (string, error) {
		if attempts++; attempts == 1 {
			return "", errors.New("not yet")
		}
		return "42", nil
	})
	answer.ReturnDirect = true
	note := simple("note", func(_ context.Context, call *tool.Call) (string, error) {
		call.Write(state.Put("noted", true))
		return "", nil
	})
	m := heddletest.NewModel(reply(call("answer", nil)), reply(call("answer", nil), call("note", nil)), say("later"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{answer, note}})
	result := h.complete("go")
	expect.Equal(t, []string{result.Text, result.State.String()}, []string{"42", `{"noted":true}`})
	expect.Equal(t, len(m.Requests()), 2)
	expect.Equal(t, h.complete("and then").Text, "later")
}

func TestAUsersSlotTakesThePlaceOfTheGuards(t *testing.T) {
	type cells = map[string]map[string]int
	forgetful := state.NewSlot(state.KeyToolGuard, state.Func(func(_, _ cells) (cells, error) { return cells{}, nil }))
	h := start(t, heddle.Options{
		Model: heddletest.Always(reply(call("missing", nil))), Slots: []state.Declaration{forgetful}, Limits: heddle.Limits{Steps: 6},
	})
	result := h.ask("go")
	ended(t, result, heddle.StopLimitReached, heddle.CodeStepLimit)
	expect.Equal(t, result.State.String(), "{}")
}
